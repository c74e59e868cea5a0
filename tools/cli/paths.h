// Checks on a file that a tool will write, made before the work so that no time is lost on it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mxflow::tools {

// Whether a file's first bytes are of the kind that is to be written.
using IsKind = bool (*)(std::string_view head);

// Throws if `path` is one of `inputs`, holds a model, a picture or other data of another kind, or cannot be written. It
// changes nothing.
void check_output_file(const std::string& path, IsKind is_kind, const std::vector<std::string>& inputs = {});

// If so, the tool must print nothing else there.
bool is_standard_output(const std::string& path);

// The first bytes of a regular file, or none if there is no such file to read.
std::string head_of(const std::string& path);

}  // namespace mxflow::tools
