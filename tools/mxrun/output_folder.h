// Folders that hold a model's outputs as output_0.npy, output_1.npy and so on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mxflow/tensor.h"

namespace mxflow::tools {

// Such as "output_0.npy".
std::string output_file_name(size_t index);

// Creates the folder if need be, and throws if files cannot be written in it, or one of `inputs` would be lost.
void prepare_output_folder(const std::string& folder, const std::vector<std::string>& inputs = {});

// Writes each file whole, and removes those of a higher index, which another model left.
void write_output_folder(const std::string& folder, const std::vector<Tensor>& outputs);

// The outputs in a folder, by index. Throws if there are none.
std::map<size_t, Tensor> read_output_folder(const std::string& folder);

}  // namespace mxflow::tools
