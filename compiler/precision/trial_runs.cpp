// Running a model on the CPU while compiling it.
#include "compiler/precision/trial_runs.h"

#include "dfp-format/platform/machine.h"
#include "runtime/devices/cpu/cpu_device.h"

namespace mxflow {

// Without Winograd's method, a model loads faster. Integers lose the most, and the same on every CPU.
std::unique_ptr<Stream> open_trial_stream(const ir::Graph& model) {
  namespace cpu = runtime::cpu;
  const auto device = cpu::make_device(cpu::chosen_isa(), false, cpu::level2_cache_bytes(), cpu::Arithmetic::kIntegers);
  return std::move(device->prepare(model)->open_streams(1, platform::available_processors())[0]);
}

}  // namespace mxflow
