// Looking elements up in constant tables.
#include "compiler/importer/operators/lookup.h"

#include <bit>
#include <cmath>
#include <map>

#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {
namespace {

// The keys in order and without repeats, and where each stood. A -1 follows those places.
template <class Key>
std::pair<std::vector<Key>, Ints> sorted_keys(const std::vector<Key>& keys, bool last_counts) {
  std::map<Key, int64_t> places;
  for (int64_t index = 0; index < std::ssize(keys); ++index) {
    if (int64_t& place = places.try_emplace(keys[index], index).first->second; last_counts) place = index;
  }
  std::pair<std::vector<Key>, Ints> sorted;
  for (const auto& [key, place] : places) {
    sorted.first.push_back(key);
    sorted.second.push_back(place);
  }
  sorted.second.push_back(-1);
  return sorted;
}

// A float's key is its bits as a float64, but that the zeros share one, and so do the NaNs.
constexpr int64_t kKeyOfNan = -1;

Ints integer_keys(const Tensor& keys) {
  if (!dfp::is_float(keys.type())) return dfp::to_ints(keys.view());
  Ints all;
  for (const double key : dfp::to_doubles(keys.view())) {
    all.push_back(std::isnan(key) ? kKeyOfNan : key == 0 ? 0 : std::bit_cast<int64_t>(key));
  }
  return all;
}

Value* integer_keys(ir::Builder& builder, Value* x) {
  if (!dfp::is_float(x->type().element)) return builder.cast(x, ElementType::kInt64);
  Value* bits = builder.add(dfp::BitCast{ElementType::kInt64}, {builder.cast(x, ElementType::kFloat64)});
  bits = builder.select(builder.equal(x, builder.like(x, 0)), builder.index(0), bits);
  return builder.select(builder.equal(x, x), bits, builder.index(kKeyOfNan));
}

}  // namespace

Value* index_among(ir::Builder& builder, const Item& x, const Item& keys, bool last_counts) {
  if (x.narrow || x.kind().is_string != keys.kind().is_string ||
      dfp::is_float(x.kind().holder) != dfp::is_float(keys.kind().holder)) {
    invalid("cannot look for {} among keys of {}", x.kind().name(), keys.kind().name());
  }
  if (x.text != nullptr) {
    const auto [strings, places] = sorted_keys(known_strings(keys), last_counts);
    const Item sorted = constant_strings(builder.graph(), strings);
    return builder.gather(builder.ints(places),
                          builder.add(dfp::SearchText{}, {x.tensor, x.text, sorted.tensor, sorted.text}));
  }
  const auto [sorted, places] = sorted_keys(integer_keys(*keys.tensor->constant()), last_counts);
  return builder.gather(builder.ints(places),
                        builder.add(dfp::Search{}, {integer_keys(builder, x.tensor), builder.ints(sorted)}));
}

Item pick_from(ir::Builder& builder, const Item& list, Value* indices) {
  return list.with_same_kind({builder.gather(list.tensor, indices)});
}

Item joined_lists(ir::Builder& builder, Item first, Item second) {
  if (first.kind() != second.kind()) invalid("cannot mix {} with {}", first.kind().name(), second.kind().name());
  if (first.text != nullptr) share_text(builder, {&first, &second});
  return first.with_same_kind(
      {builder.concat({builder.reshape(first.tensor, {-1}), builder.reshape(second.tensor, {-1})})});
}

Item integers_or_strings(NodeContext& node, std::string_view integers, std::string_view strings) {
  const Ints numbers = node.list(integers);
  const Strings words = node.find<Strings>(strings).value_or(Strings());
  if (numbers.empty() == words.empty())
    invalid("needs one of the attributes {} and {}", quote(integers), quote(strings));
  return words.empty() ? Item{node.ints(numbers)} : constant_strings(node.graph(), words);
}

int64_t length_of_list(const Item& constant) { return constant.tensor->type().element_count(); }

}  // namespace mxflow::importer
