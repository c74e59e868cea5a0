// Checks on a file that a tool will write, made before the work so that no time is lost on it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dfp-format/base/overwriting.h"

namespace mxflow::tools {

// Throws where dfp::check_may_overwrite does, and if the file cannot be made. It changes nothing.
void check_output_file(const std::string& path, std::string_view new_head, const std::vector<std::string>& inputs = {});

// If so, the tool must print nothing else there.
bool is_standard_output(const std::string& path);

}  // namespace mxflow::tools
