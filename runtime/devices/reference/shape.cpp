// Reference kernels of the operators that read or change a shape.
#include "dfp-format/core/ops/shape.h"

#include <algorithm>
#include <cstring>

#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {
namespace {

Kernel shape(const Call& call) {
  return {[sizes = *dfp::numbers_in(call.op->as<dfp::Shape>()->select(*call.input(0).shape))](const Buffers& buffers) {
    std::copy(sizes.begin(), sizes.end(), buffers.output<int64_t>());
  }};
}

Kernel view(const Call& call) {
  return {[bytes = call.output().byte_size()](const Buffers& buffers) {
    std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes);
  }};
}

}  // namespace

std::vector<KernelEntry> shape_kernels() {
  return {{"shape", shape}, {"reshape", view}, {"flatten", view}, {"unsqueeze", view}, {"squeeze", view}};
}

}  // namespace mxflow::runtime::reference
