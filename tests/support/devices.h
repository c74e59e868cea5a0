// The devices that take every model.
#pragma once

#include <cstdlib>
#include <string_view>
#include <vector>

#include "tests/support/system/system.h"

namespace mxflow::test {

// The variable says that there is a GPU, or that MXFLOW_CUDA_LIBRARIES names the doubles of NVIDIA's libraries.
inline bool has_cuda() { return std::getenv("MXFLOW_TEST_CUDA") != nullptr; }

// Their folder, in a build that has them.
inline std::string cuda_doubles() { return (program_folder() / "cuda-doubles").string(); }

// With MXFLOW_TEST_CUDA=alone or MXFLOW_TEST_NO_OPENCL, the machine need not have OpenCL.
inline std::vector<const char*> all_devices() {
  std::vector all{"reference", "cpu"};
  const char* cuda = std::getenv("MXFLOW_TEST_CUDA");
  const bool is_alone = cuda != nullptr && std::string_view(cuda) == "alone";
  if (!is_alone && std::getenv("MXFLOW_TEST_NO_OPENCL") == nullptr) all.push_back("opencl");
  if (has_cuda()) all.push_back("cuda");
  return all;
}

}  // namespace mxflow::test
