// The instruction sets that the cpu device has kernels for.
#pragma once

#include <string_view>
#include <vector>

namespace mxflow::runtime::cpu {

// From the least to the most capable. The portable kernels use only what the compiler's baseline has, which on
// aarch64 is NEON.
enum class Isa { kPortable, kAvx2, kAvx2Vnni, kAvx512, kAvx512Vnni };

// The dot products of integers. They make no difference to the float32 kernels.
inline bool has_vnni(Isa isa) { return isa == Isa::kAvx2Vnni || isa == Isa::kAvx512Vnni; }

std::string_view name_of(Isa isa);

// Those that this CPU runs, the best last.
std::vector<Isa> supported_isas();

bool is_amd();

// The best one that the environment variable MXFLOW_ISA allows. Throws if that names none.
Isa chosen_isa();

}  // namespace mxflow::runtime::cpu
