// A GPU's memory, for tensors that outlive a frame.
#pragma once

#include "runtime/devices/gpu/backend.h"
#include "runtime/engine/plan/coprocessor.h"

namespace mxflow::runtime::gpu {

// The backend must outlive it.
std::shared_ptr<const RemoteMemory> make_memory(const Backend& backend);

}  // namespace mxflow::runtime::gpu
