// Finding the instruction sets of this CPU.
#include "runtime/devices/cpu/platform/isa.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include <fmt/ranges.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/machine.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr std::array<std::string_view, 9> kNames{"portable", "neon_dot",    "neon_i8mm",   "avx2", "avx2_vnni",
                                                 "avx512",   "avx512_vnni", "avx512_bf16", "amx"};

std::string letters_and_digits(std::string_view text) {
  std::string kept;
  for (const unsigned char letter : text) {
    if (letter != '-' && letter != '_') kept.push_back(static_cast<char>(std::tolower(letter)));
  }
  return kept;
}

#ifdef __x86_64__
bool has_amx() {
  constexpr unsigned kBfloat16TilesAndBytes = 1U << 22 | 1U << 24 | 1U << 25;
  std::array<unsigned, 4> leaf{};
  return __get_cpuid_count(7, 0, leaf.data(), &leaf[1], &leaf[2], &leaf[3]) != 0 &&
         (leaf[3] & kBfloat16TilesAndBytes) == kBfloat16TilesAndBytes && platform::supports_tiles();
}
#endif

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

#ifdef __x86_64__
// Not through cpuinfo, for the reason in third_party/README.md.
std::vector<Isa> supported_isas() {
  __builtin_cpu_init();
  // All that Highway's targets let the compiler use.
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("lzcnt") &&
                        __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  std::vector<Isa> isas{Isa::kPortable};
  if (has_avx2) isas.push_back(Isa::kAvx2);
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) isas.push_back(Isa::kAvx2Vnni);
  if (has_avx512) isas.push_back(Isa::kAvx512);
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::kAvx512Vnni);
  if (isas.back() == Isa::kAvx512Vnni && __builtin_cpu_supports("avx512bf16")) isas.push_back(Isa::kAvx512Bf16);
  if (isas.back() == Isa::kAvx512Bf16 && has_amx()) isas.push_back(Isa::kAmx);
  return isas;
}

unsigned cpu_model() {
  constexpr unsigned kStepping = 15;
  std::array<unsigned, 4> leaf{};
  __get_cpuid(1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
  return leaf[0] & ~kStepping;
}

bool is_amd() { return __builtin_cpu_is("amd"); }
#else
std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::kPortable};
  if (platform::has_neon_dot()) isas.push_back(Isa::kNeonDot);
  if (platform::has_neon_i8mm()) isas.push_back(Isa::kNeonI8mm);
  return isas;
}

unsigned cpu_model() { return 0; }

bool is_amd() { return false; }
#endif

bool request_amx() { return platform::request_tiles(); }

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
