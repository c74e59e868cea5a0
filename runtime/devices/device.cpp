// The interface behind which every device runs models.
#include "runtime/devices/device.h"

namespace mxflow::runtime {

const ir::Graph& Device::choose(const dfp::Program& program, size_t model) const {
  if (program.models.empty()) {
    fail(ErrorKind::kDevice, "the program was compiled with --target mxa, so only the devices mxa and sim can run it");
  }
  return program.models[model];
}

}  // namespace mxflow::runtime
