// What a plan knows of a value.
#include "runtime/engine/plan/known.h"

#include <algorithm>
#include <cstring>

namespace mxflow::runtime {

bool Known::matches(const TensorView& tensor) const {
  return fact.type.element == tensor.type &&
         std::equal(tensor.shape.begin(), tensor.shape.end(), fact.type.shape->begin(), fact.type.shape->end()) &&
         (!fact.value || bytes == 0 || std::memcmp(fact.value->bytes().data(), tensor.data, bytes) == 0);
}

KnownPtr KnownTable::add(dfp::Fact fact) {
  const ElementType element = fact.type.element;
  const bool hides = fact.value && element != ElementType::kInt64 && element != ElementType::kInt32;
  KnownPtr type_alone = hides ? of(fact.type) : nullptr;
  const int64_t elements = fact.type.element_count();
  return std::make_shared<const Known>(
      Known{next_id_ += 2, elements * dfp::size_of(element), elements, std::move(fact), std::move(type_alone)});
}

void KnownTable::write_key(const dfp::TensorType& type) {
  key_.clear();
  key_.add(type.rank() << 8 | static_cast<int>(type.element));
  for (const dfp::Dim dim : *type.shape) key_.add(dim.number());
}

KnownPtr KnownTable::of(dfp::TensorType type) {
  write_key(type);
  KnownPtr& known = types_[key_];
  if (!known) known = add({std::move(type)});
  return known;
}

KnownPtr KnownTable::of(dfp::TensorPtr contents) {
  dfp::Fact fact = dfp::Fact::of(std::move(contents));
  if (fact.value->element_count() > kMostPlannedElements) return add(std::move(fact));
  write_key(fact.type);
  key_.add_bytes(fact.value->bytes().data(), fact.value->bytes().size());
  KnownPtr& known = contents_[key_];
  if (!known) known = add(std::move(fact));
  return known;
}

void KnownTable::drop_unused() {
  for (auto* table : {&contents_, &types_}) {
    std::erase_if(*table, [](const auto& entry) { return entry.second.use_count() <= 1; });
  }
}

}  // namespace mxflow::runtime
