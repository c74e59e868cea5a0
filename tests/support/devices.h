// The devices that take every model.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <vector>

namespace mxflow::test {

// The variable says that there is a GPU, or that MXFLOW_CUDA_LIBRARIES names the doubles of NVIDIA's libraries.
inline bool has_cuda() { return std::getenv("MXFLOW_TEST_CUDA") != nullptr; }

// Their folder, in a build that has them.
inline std::string cuda_doubles() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda-doubles";
}

// With MXFLOW_TEST_CUDA=alone, the machine need not have OpenCL.
inline std::vector<const char*> all_devices() {
  std::vector all{"reference", "cpu"};
  const char* cuda = std::getenv("MXFLOW_TEST_CUDA");
  if (cuda == nullptr || std::string_view(cuda) != "alone") all.push_back("opencl");
  if (has_cuda()) all.push_back("cuda");
  return all;
}

}  // namespace mxflow::test
