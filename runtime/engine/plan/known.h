// What a plan knows of a value: its static type, and perhaps its contents. Each such fact exists once, so that a number
// stands for it.
#pragma once

#include "dfp-format/core/tensor_type.h"
#include "runtime/engine/plan/memo.h"

namespace mxflow::runtime {

// Contents up to this size are worked out while planning if they follow from shapes and constants, since they may
// decide further shapes.
inline constexpr int64_t kMostPlannedElements = 256;

struct Known;
using KnownPtr = std::shared_ptr<const Known>;

struct Known {
  uint64_t id = 0;  // Never 0.
  size_t bytes = 0;
  int64_t elements = 0;
  dfp::Fact fact;
  KnownPtr type_alone;  // Set if it has contents that are no indices.

  // What a kernel is told of an operand that decides no shape. So layers that differ only in weights share a kernel.
  const Known& as_data() const { return type_alone ? *type_alone : *this; }
  // Allocates nothing.
  bool matches(const TensorView& tensor) const;
};

class KnownTable {
 public:
  // The ids of a model's constants differ from all of a stream's.
  enum class Owner { kSchedule, kStream };
  explicit KnownTable(Owner owner) : next_id_(owner == Owner::kSchedule ? 1 : 2) {}

  // The type must be static.
  KnownPtr of(dfp::TensorType type);
  KnownPtr of(dfp::TensorPtr contents);

  // Drops those that nothing else holds.
  void drop_unused();

 private:
  KnownPtr add(dfp::Fact fact);
  void write_key(const dfp::TensorType& type);

  std::unordered_map<MemoKey, KnownPtr, MemoKey::Hash> types_;
  std::unordered_map<MemoKey, KnownPtr, MemoKey::Hash> contents_;
  uint64_t next_id_;
  MemoKey key_;
};

}  // namespace mxflow::runtime
