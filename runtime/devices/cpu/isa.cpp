// Finding the instruction sets of this CPU.
#include "runtime/devices/cpu/isa.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "dfp-format/fail.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr std::array<std::string_view, 3> kNames{"portable", "avx2", "avx512"};

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  const int64_t targets = hwy::SupportedTargets();
  std::vector<Isa> isas{Isa::kPortable};
  if ((targets & HWY_AVX2) != 0) isas.push_back(Isa::kAvx2);
  if ((targets & HWY_AVX3) != 0) isas.push_back(Isa::kAvx512);
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = supported_isas();
  const char* setting = std::getenv("MXFLOW_ISA");
  if (setting == nullptr || *setting == '\0') return isas.back();
  std::string name = setting;
  std::erase(name, '-');
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto* cap = std::find(kNames.begin(), kNames.end(), name);
  if (cap == kNames.end()) invalid("MXFLOW_ISA is {}; it must be avx512, avx2 or portable", quote(setting));
  std::erase_if(isas, [&](Isa isa) { return static_cast<ptrdiff_t>(isa) > cap - kNames.begin(); });
  return isas.back();
}

}  // namespace mxflow::runtime::cpu
