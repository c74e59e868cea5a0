// Checks on a file that a tool will write, made before the work so that no time is lost on it.
#pragma once

#include <string>
#include <vector>

namespace mxflow::tools {

// Throws if `path` is one of `inputs`, holds an ONNX model, or cannot be written. It changes nothing.
void check_output_file(const std::string& path, const std::vector<std::string>& inputs = {});

// The first bytes of a regular file, or none if there is no such file to read.
std::string head_of(const std::string& path);

}  // namespace mxflow::tools
