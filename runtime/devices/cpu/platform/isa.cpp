// Finding the instruction sets of this CPU.
#include "runtime/devices/cpu/platform/isa.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include <fmt/ranges.h>
#include "dfp-format/base/fail.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr std::array<std::string_view, 5> kNames{"portable", "avx2", "avx2_vnni", "avx512", "avx512_vnni"};

std::string letters_and_digits(std::string_view text) {
  std::string kept;
  for (const unsigned char letter : text) {
    if (letter != '-' && letter != '_') kept.push_back(static_cast<char>(std::tolower(letter)));
  }
  return kept;
}

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::kPortable};
  // Elsewhere there is no choice, and Highway would print a warning on an Arm CPU without AES, such as the Raspberry Pi
  // 4's.
#ifdef __x86_64__
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX2) != 0) isas.push_back(Isa::kAvx2);
  if ((targets & HWY_AVX2) != 0 && __builtin_cpu_supports("avxvnni")) isas.push_back(Isa::kAvx2Vnni);
  if ((targets & HWY_AVX3) != 0) isas.push_back(Isa::kAvx512);
  if ((targets & HWY_AVX3) != 0 && __builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::kAvx512Vnni);
#endif
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* setting = std::getenv("MXFLOW_ISA");
  if (setting == nullptr || *setting == '\0') return isas.back();
  const auto* cap = std::find_if(kNames.begin(), kNames.end(), [&](std::string_view name) {
    return letters_and_digits(name) == letters_and_digits(setting);
  });
  if (cap == kNames.end()) invalid("MXFLOW_ISA is {}; it must be one of {}", quote(setting), fmt::join(kNames, ", "));
  std::erase_if(isas, [&](Isa isa) { return static_cast<ptrdiff_t>(isa) > cap - kNames.begin(); });
  return isas.back();
}

}  // namespace mxflow::runtime::cpu
