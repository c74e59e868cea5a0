// Checks on a file that a tool will write, made before the work so that no time is lost on it.
#pragma once

#include <string>
#include <vector>

namespace mxflow::tools {

// Whether both paths exist and lead to one file or folder.
bool same_file(const std::string& a, const std::string& b);

// Throws if `path` is one of `inputs` or cannot be written. It changes nothing.
void check_output_file(const std::string& path, const std::vector<std::string>& inputs = {});

}  // namespace mxflow::tools
