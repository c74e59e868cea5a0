// Compiling kernels with NVRTC, which needs no GPU. A test holds these declarations to NVIDIA's.
#pragma once

#include <string>

#include "runtime/devices/gpu/cuda/loader.h"

struct _nvrtcProgram;

namespace mxflow::runtime::cuda {

enum class NvrtcStatus : unsigned { kSuccess = 0 };

#define MXFLOW_NVRTC_FUNCTIONS(F)                                                                        \
  F(NvrtcStatus, nvrtcVersion, int*, int*)                                                               \
  F(const char*, nvrtcGetErrorString, NvrtcStatus)                                                       \
  F(NvrtcStatus, nvrtcGetNumSupportedArchs, int*)                                                        \
  F(NvrtcStatus, nvrtcGetSupportedArchs, int*)                                                           \
  F(NvrtcStatus, nvrtcCreateProgram, _nvrtcProgram**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                                                  \
  F(NvrtcStatus, nvrtcCompileProgram, _nvrtcProgram*, int, const char* const*)                           \
  F(NvrtcStatus, nvrtcGetProgramLogSize, _nvrtcProgram*, size_t*)                                        \
  F(NvrtcStatus, nvrtcGetProgramLog, _nvrtcProgram*, char*)                                              \
  F(NvrtcStatus, nvrtcGetCUBINSize, _nvrtcProgram*, size_t*)                                             \
  F(NvrtcStatus, nvrtcGetCUBIN, _nvrtcProgram*, char*)                                                   \
  F(NvrtcStatus, nvrtcGetPTXSize, _nvrtcProgram*, size_t*)                                               \
  F(NvrtcStatus, nvrtcGetPTX, _nvrtcProgram*, char*)                                                     \
  F(NvrtcStatus, nvrtcDestroyProgram, _nvrtcProgram**)

// Any thread may use it. An architecture is a number such as 90, for compute capability 9.0.
class Nvrtc {
 public:
  // Throws if none of the files can be loaded.
  explicit Nvrtc(const std::vector<std::string>& files);

  const std::string& version() const { return version_; }
  // Machine code, or PTX for the driver to finish if the architecture is newer than this compiler. Throws with the
  // compiler's words.
  std::string compile(const std::string& source, int architecture) const;
  // The newest that it knows among those that a GPU of that architecture can run. 0 if there is none.
  int target_for(int architecture) const;

 private:
  void check(NvrtcStatus status) const;

#define MXFLOW_DECLARE(result, name, ...) result (*name)(__VA_ARGS__) = nullptr;
  MXFLOW_NVRTC_FUNCTIONS(MXFLOW_DECLARE)
#undef MXFLOW_DECLARE

  std::string version_;
  std::vector<int> architectures_;
};

}  // namespace mxflow::runtime::cuda
