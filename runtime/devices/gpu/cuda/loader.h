// Opening NVIDIA's libraries at run time.
#pragma once

#include <string>
#include <vector>

namespace mxflow::runtime::cuda {

// It stays loaded until the process ends.
class Library {
 public:
  // Looks for the first of the files in the folders of MXFLOW_CUDA_LIBRARIES, then among what the process has loaded,
  // then in pip's `nvidia` packages beside mxflow, and then on the system. Throws with the `advice` if there is none.
  Library(std::string title, const std::vector<std::string>& files, const char* advice);

  // Throws if the library lacks it.
  template <class Function>
  void find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

  // Loads a file from this library's folder, if it is there, for a library that would only search the system for it.
  void load_beside(const std::string& file) const;

 private:
  void* address_of(const char* name) const;

  std::string title_;
  void* handle_ = nullptr;
};

inline constexpr const char* kInstallAdvice =
    "install the CUDA toolkit or the Python package mxflow[cuda], or name its folder in MXFLOW_CUDA_LIBRARIES";

}  // namespace mxflow::runtime::cuda
