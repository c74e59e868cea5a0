// One model's packed weights.
#include "runtime/devices/cpu/weights/weight_store.h"

#include <algorithm>

namespace mxflow::runtime::cpu {

void WeightStore::use_cache(cache::Cache& cache, const std::string& key) {
  memory_.use_cache(cache, key + " in order");
  apart_.use_cache(cache, key + " apart");
  is_cached_ = true;
}

void WeightStore::finish() {
  memory_.finish();
  apart_.finish();
}

dfp::TensorPtr WeightStore::plain(const ir::Value& constant) {
  constexpr size_t kLeastShared = 64 << 10;
  const dfp::TensorType& type = constant.type();
  if (!is_cached_ || type.byte_size() < kLeastShared) return constant.load();
  const auto* bytes = apart_.keep<std::byte>(static_cast<int64_t>(type.byte_size()), [&](std::byte* target) {
    std::ranges::copy(constant.load()->bytes(), target);
  });
  // The result is constant.
  Tensor tensor = Tensor::borrow({const_cast<std::byte*>(bytes), type.byte_size()});
  tensor.resize(type.element, type.sizes());
  return dfp::share(std::move(tensor));
}

}  // namespace mxflow::runtime::cpu
