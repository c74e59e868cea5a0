// Reading and writing NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "dfp-format/base/file.h"
#include "mxflow/tensor.h"

namespace mxflow::tools {

// Whether a file that starts with `head` is a .npy file, or the beginning of one.
bool is_npy(std::string_view head);

// Reads formats 1 to 3, in either byte order and in C or Fortran order. Errors name the file.
Tensor read_npy(const std::string& path);
Tensor parse_npy(std::string_view bytes);

// Writes the file whole or not at all. NumPy has no bfloat16, so the tensor must be of another type.
void write_npy(const std::string& path, const Tensor& tensor);
// The same, but the caller commits the file.
void write_npy(dfp::OutputFile& file, const Tensor& tensor);

}  // namespace mxflow::tools
