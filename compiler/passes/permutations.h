// Orders of axes, as dfp::Transpose takes them, and how one passes through a reshape.
#pragma once

#include "compiler/passes/rewriting.h"

namespace mxflow::passes {

// Element i of the result is items[order[i]]. So transposing by `a` and then by `b` is transposing by permute(a, b).
template <class T>
std::vector<T> permute(const std::vector<T>& items, const Ints& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t index : order) result.push_back(items[index]);
  return result;
}

Ints inverse(const Ints& order);
// The order of some axes among themselves: [4, 0, 2] gives [2, 0, 1].
Ints compact(const Ints& axes);

// False if the transpose that gives a tensor of shape `result` moves only axes of size 1.
bool moves_data(const Dims& result, const Ints& order);

// reshape(transpose(source)) as transpose(reshape(transpose(source, before)), after).
struct SwappedReshape {
  Ints before;  // The identity, unless the reshape merges axes that are apart or out of order in the source.
  Ints after;
};

// For a transpose by `order` that gives shape `from`, which is then reshaped to `to`. The shapes may hold labels.
std::optional<SwappedReshape> swap_reshape(const Ints& order, const Dims& from, const Dims& to);

}  // namespace mxflow::passes
