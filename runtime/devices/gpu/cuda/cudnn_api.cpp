// Finding cuDNN's functions, and wording its errors.
#include "runtime/devices/gpu/cuda/cudnn_api.h"

#include <array>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime::cuda {

CudnnApi::CudnnApi(const Library& library) {
  library.find(version, "cudnnGetVersion");
  library.find(cuda_version, "cudnnGetCudartVersion");
  library.find(status_name, "cudnnGetErrorString");
  library.find(last_error, "cudnnGetLastErrorString");
  library.find(create_handle, "cudnnCreate");
  library.find(set_stream, "cudnnSetStream");
  library.find(create, "cudnnBackendCreateDescriptor");
  library.find(destroy, "cudnnBackendDestroyDescriptor");
  library.find(finalize, "cudnnBackendFinalize");
  library.find(set, "cudnnBackendSetAttribute");
  library.find(get, "cudnnBackendGetAttribute");
  library.find(execute, "cudnnBackendExecute");
}

void CudnnApi::check(CudnnStatus status, const char* doing) const {
  if (status == CudnnStatus::kSuccess) return;
  std::array<char, 512> reason{};
  last_error(reason.data(), reason.size() - 1);
  fail(lacks_memory(status) ? ErrorKind::kResource : ErrorKind::kDevice, "cuDNN failed to {}: {}{}{}", doing,
       status_name(status), reason[0] == 0 ? "" : ", ", reason.data());
}

}  // namespace mxflow::runtime::cuda
