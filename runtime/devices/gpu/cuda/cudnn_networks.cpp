// Convolution and attention by cuDNN.
#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/cuda/networks.h"

namespace mxflow::runtime::cuda {

std::unique_ptr<Cudnn> open_cudnn() { fail(ErrorKind::kDevice, "mxflow does not use cuDNN yet"); }

}  // namespace mxflow::runtime::cuda
