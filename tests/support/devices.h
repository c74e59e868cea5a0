// The devices that take every model.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace mxflow::test {

// The variable says that there is a GPU, or that MXFLOW_CUDA_LIBRARIES names the doubles of NVIDIA's libraries.
inline bool has_cuda() { return std::getenv("MXFLOW_TEST_CUDA") != nullptr; }

// Their folder, in a build that has them.
inline std::string cuda_doubles() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda-doubles";
}

inline std::vector<const char*> all_devices() {
  std::vector all{"reference", "cpu", "opencl"};
  if (has_cuda()) all.push_back("cuda");
  return all;
}

}  // namespace mxflow::test
