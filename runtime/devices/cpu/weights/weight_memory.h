// Memory for one model's packed weights.
#pragma once

#include <vector>

#include "dfp-format/graph/graph.h"
#include "runtime/devices/cpu/weights/weight_file.h"

namespace mxflow::runtime::cpu {

// The weights lie in the order of their use, in a few large blocks or in one file, so that even small layers get huge
// pages and prefetching runs on from one layer into the next.
class WeightMemory {
 public:
  // For one that is still empty. As for WeightFile, the key must decide all that will be kept, and in which order.
  void use_cache(cache::Cache& cache, std::string key) { file_.emplace(cache, std::move(key)); }
  // After the last piece. The cache may then go.
  void finish() {
    if (file_) file_->finish();
  }

  // `count` elements, aligned to 64 bytes, of which `fill` writes every one. It is not called if the cache has them, so
  // it should be the one to read the stored weights, and must have no other effect.
  template <class T, class Write>
  const T* keep(int64_t count, const Write& fill) {
    return reinterpret_cast<const T*>(
        keep_bytes(count * sizeof(T), [&](std::byte* bytes) { fill(reinterpret_cast<T*>(bytes)); }));
  }

 private:
  const std::byte* keep_bytes(int64_t size, const Fill& fill);
  std::byte* allocate(int64_t size);

  std::optional<WeightFile> file_;
  std::vector<Tensor> blocks_;
  int64_t used_ = 0;  // Of the last block.
  int64_t total_ = 0;
};

// A constant that is read when it is first needed, which with a cache may be never.
class LazyConstant {
 public:
  // Null for an absent one.
  explicit LazyConstant(const ir::Value* value) : value_(value) {}

  const Tensor* get() {
    if (!tensor_ && value_ != nullptr) tensor_ = value_->load();
    return tensor_.get();
  }

 private:
  const ir::Value* value_;
  dfp::TensorPtr tensor_;
};

}  // namespace mxflow::runtime::cpu
