// The ways to compute a layer among which tuning chooses, and a model's choices.
#pragma once

#include <array>
#include <map>
#include <string>

#include "dfp-format/core/op.h"
#include "dfp-format/graph/description.h"
#include "runtime/devices/cpu/platform/isa.h"

namespace mxflow::runtime::cpu {

// One that does not apply to a layer counts as kEstimated.
enum class Method {
  kEstimated,  // The cost model chooses.
  kPlain,
  kPairs,
  // With tiles of so many inputs along a side.
  kWinograd4,
  kWinograd6,
  kWinograd8,
  kWinograd10,
  // These two are of a bottleneck's depthwise convolution.
  kApart,
  kTogether,
};

// As a DFP stores them.
inline constexpr std::array<std::string_view, 9> kMethodNames{
    "estimated", "plain", "pairs", "winograd 4", "winograd 6", "winograd 8", "winograd 10", "apart", "together"};

// 0 for another method.
inline int64_t tile_size_of(Method method) {
  const int64_t index = static_cast<int64_t>(method) - static_cast<int64_t>(Method::kWinograd4);
  return index >= 0 && method <= Method::kWinograd10 ? 4 + 2 * index : 0;
}

// Equal for the convolutions and matrix products that share a choice. It is empty for other operators, and for an input
// with an open size. An open batch counts as 1.
std::string layer_key(const dfp::Op& op, dfp::TensorType x, const dfp::TensorType& weights);

// Equal for the CPUs that share a tuning.
std::string cpu_key(Isa isa, int64_t level2_bytes);

class Methods {
 public:
  Methods() = default;
  // It takes nothing from another CPU's tuning, nor a method that it does not know.
  Methods(const ir::Tuning& tuning, const std::string& cpu);

  Method of(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights) const;

 private:
  std::map<std::string, Method> chosen_;
};

}  // namespace mxflow::runtime::cpu
