// The streams that run a model's graph on the host. Devices differ only in the kernels that they give them.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/engine/plan/coprocessor.h"

namespace mxflow::runtime {

// How many streams may run a frame at once.
enum class Turns { kOneForEachThread, kAllAtOnce };

std::unique_ptr<Executable> make_host_executable(const ir::Graph& model, std::unique_ptr<KernelLibrary> library,
                                                 Turns turns = Turns::kOneForEachThread,
                                                 std::unique_ptr<Coprocessor> coprocessor = {});

}  // namespace mxflow::runtime
