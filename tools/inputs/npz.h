// Reading NumPy's .npz files, which are zip archives of .npy files.
#pragma once

#include <map>
#include <string>

#include "mxflow/tensor.h"

namespace mxflow::tools {

// The arrays by name, compressed or not. Errors name the file.
std::map<std::string, Tensor> read_npz(const std::string& path);

}  // namespace mxflow::tools
