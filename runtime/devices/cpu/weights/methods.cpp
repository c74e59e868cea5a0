// A model's choices of methods.
#include "runtime/devices/cpu/weights/methods.h"

#include <algorithm>

#include "dfp-format/core/ops/linear.h"

namespace mxflow::runtime::cpu {

std::string layer_key(const dfp::Op& op, dfp::TensorType x, const dfp::TensorType& weights) {
  const auto* conv = op.as<dfp::Conv>();
  if (conv == nullptr && op.as<dfp::MatMul>() == nullptr) return "";
  if (x.has_rank() && x.rank() > 1 && !x.dim(0).is_number()) (*x.shape)[0] = 1;
  if (!x.is_static() || !weights.is_static()) return "";
  std::string key = fmt::format("{} {} {}", op.name(), dfp::to_string(x.sizes()), dfp::to_string(weights.sizes()));
  if (conv == nullptr) return key;
  return fmt::format("{} {} {}", key, dfp::to_string(conv->window.strides), dfp::to_string(conv->window.dilations));
}

std::string cpu_key(Isa isa, int64_t level2_bytes) {
  return fmt::format("{} {:x} {}K", name_of(isa), cpu_model(), level2_bytes >> 10);
}

Methods::Methods(const ir::Tuning& tuning, const std::string& cpu) {
  if (tuning.cpu != cpu) return;
  for (const auto& [layer, name] : tuning.methods) {
    const auto* known = std::ranges::find(kMethodNames, name);
    if (known != kMethodNames.end() && !layer.empty())
      chosen_[layer] = static_cast<Method>(known - kMethodNames.begin());
  }
}

Method Methods::of(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights) const {
  const auto found = chosen_.empty() ? chosen_.end() : chosen_.find(layer_key(op, x, weights));
  return found != chosen_.end() ? found->second : Method::kEstimated;
}

}  // namespace mxflow::runtime::cpu
