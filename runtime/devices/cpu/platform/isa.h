// The instruction sets that the cpu device has kernels for.
#pragma once

#include <string_view>
#include <type_traits>
#include <vector>

namespace mxflow::runtime::cpu {

// From the least to the most capable. The portable kernels use only what the compiler's baseline has, which on
// aarch64 is NEON.
enum class Isa { kPortable, kNeonDot, kNeonI8mm, kAvx2, kAvx2Vnni, kAvx512, kAvx512Vnni, kAvx512Bf16, kAmx };

// The dot products of bytes. They make no difference to the float32 kernels.
enum class Dots {
  kNone,
  kSigned,  // Of signed bytes on both sides: Arm's dot product.
  kMixed,   // Of unsigned and signed bytes: VNNI, and Arm's i8mm.
};

inline Dots dots_of(Isa isa) {
  if (isa == Isa::kNeonDot) return Dots::kSigned;
  return isa == Isa::kNeonI8mm || isa == Isa::kAvx2Vnni || isa >= Isa::kAvx512Vnni ? Dots::kMixed : Dots::kNone;
}
inline bool has_dots(Isa isa) { return dots_of(isa) != Dots::kNone; }

// Of things that are compiled for each size of vector, the one for `isa`. The last two are null on other machines.
template <class T>
const T& for_vectors_of(Isa isa, const T& portable, const std::type_identity_t<T>* avx2,
                        const std::type_identity_t<T>* avx512) {
  if (isa >= Isa::kAvx512 && avx512 != nullptr) return *avx512;
  return isa >= Isa::kAvx2 && avx2 != nullptr ? *avx2 : portable;
}

std::string_view name_of(Isa isa);

// Those that this CPU runs, the best last.
std::vector<Isa> supported_isas();

// Its family and model, as CPUID gives them. 0 on other machines.
unsigned cpu_model();
bool is_amd();
// Whether it can add vectors while all its multiply-add units are busy. Zen can, and Intel's cores cannot with AVX-512.
inline bool has_free_adders() { return is_amd(); }

// Asks Linux to let this process use AMX's tiles. It refuses if a thread's alternate signal stack is too small for
// them.
bool request_amx();

// The best one that the environment variable MXFLOW_ISA allows. Throws if that names none.
Isa chosen_isa();

}  // namespace mxflow::runtime::cpu
