// Finding the instruction sets of this CPU.
#include "runtime/devices/cpu/platform/isa.h"

#include <cpuinfo.h>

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
  if (!cpuinfo_initialize()) return isas;
  // All that Highway's targets let the compiler use.
  const bool has_avx2 = cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c() &&
                        cpuinfo_has_x86_bmi() && cpuinfo_has_x86_bmi2() && cpuinfo_has_x86_lzcnt() &&
                        cpuinfo_has_x86_aes() && cpuinfo_has_x86_pclmulqdq();
  const bool has_avx512 = has_avx2 && cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512vl() &&
                          cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512bw();
  if (has_avx2) isas.push_back(Isa::kAvx2);
#ifdef __x86_64__
  // The cpuinfo of Debian 12 is older than this extension.
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) isas.push_back(Isa::kAvx2Vnni);
#endif
  if (has_avx512) isas.push_back(Isa::kAvx512);
  if (has_avx512 && cpuinfo_has_x86_avx512vnni()) isas.push_back(Isa::kAvx512Vnni);
  return isas;
}

bool is_amd() { return cpuinfo_initialize() && cpuinfo_get_core(0)->vendor == cpuinfo_vendor_amd; }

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
