// The device that runs a program on the CPU at full speed, on tuned kernels.
#pragma once

#include "runtime/devices/cpu/microkernels/amx_kernels.h"
#include "runtime/devices/cpu/platform/caches.h"
#include "runtime/devices/cpu/platform/isa.h"
#include "runtime/devices/device.h"
#include "runtime/engine/plan/kernel_library.h"

namespace mxflow::runtime::cpu {

// For the integer products that can be computed either way.
enum class Arithmetic { kFaster, kIntegers, kFloats };

// This CPU must support `isa`. Unless `imitated_amx` is null, it stands in for the AMX unit, with any `isa`.
std::unique_ptr<Device> make_device(Isa isa, bool may_use_winograd = true, int64_t level2_bytes = level2_cache_bytes(),
                                    Arithmetic arithmetic = Arithmetic::kFaster, FindAmx imitated_amx = nullptr,
                                    bool has_free_adders = cpu::has_free_adders());

// Its kernels alone.
std::unique_ptr<KernelLibrary> make_library(Isa isa, bool may_use_winograd);

}  // namespace mxflow::runtime::cpu
