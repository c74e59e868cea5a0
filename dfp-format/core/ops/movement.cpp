// Rules of the operators that move elements.
#include "dfp-format/core/ops/movement.h"

#include <algorithm>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

constexpr int64_t kMostParts = 1 << 20;

// x's element type and rank, with every size unknown.
TensorType only_rank(const TensorType& x) {
  return {x.element, x.has_rank() ? std::optional(Dims(x.rank())) : std::nullopt};
}

struct Bounds {
  int64_t start;
  int64_t end;
  int64_t step;

  SliceAxis within(int64_t size) const {
    const auto place = [&](int64_t index, int64_t low, int64_t high) {
      return std::min(std::max(index < 0 ? index + size : index, low), high);
    };
    const int64_t first = step > 0 ? place(start, 0, size) : place(start, 0, size - 1);
    // Exporters write these two for "to the end", whichever way the step goes.
    const bool is_open = end == std::numeric_limits<int64_t>::max() || end == std::numeric_limits<int32_t>::max();
    const int64_t distance = step > 0 ? place(end, 0, size) - first : first - (is_open ? -1 : place(end, -1, size - 1));
    if (distance <= 0) return {};
    // Any step beyond the size takes one element, so clamping it changes nothing and keeps strides small.
    const int64_t stride = std::clamp(step, -size, size);
    return {first, stride, (distance - 1) / std::abs(stride) + 1};
  }

  bool takes_all() const { return start == 0 && step == 1 && end >= kMaxElements; }
};

// One entry for each of `count` sliced axes, which is empty where a bound is unknown.
std::vector<std::optional<Bounds>> slice_bounds(const Operands& operands, size_t count) {
  const auto list = [&](size_t index, std::string_view role) {
    const Dims dims = operands.has(index) ? operands.dims(index, role).value_or(Dims(count)) : Dims(count, 1);
    if (dims.size() != count) invalid("there are {} {} for {} axes", dims.size(), role, count);
    return dims;
  };
  const Dims starts = list(1, "starts");
  const Dims ends = list(2, "ends");
  const Dims steps = list(4, "steps");
  std::vector<std::optional<Bounds>> bounds(count);
  for (size_t i = 0; i < count; ++i) {
    if (steps[i] == Dim(0)) invalid("a step is 0");
    if (starts[i].is_number() && ends[i].is_number() && steps[i].is_number()) {
      bounds[i] = {starts[i].number(), ends[i].number(), steps[i].number()};
    }
  }
  return bounds;
}

std::optional<Dims> pad_dims(const Operands& operands) {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> pads = operands.dims(1, "pads");
  if (!pads || !x.has_rank()) return std::nullopt;
  const std::optional<Ints> named = operands.has(3) ? operands.ints(3, "axes") : first_axes(x.rank());
  if (!named) return std::nullopt;
  const Ints axes = normalize_axes(*named, x.rank());
  if (pads->size() != 2 * axes.size()) invalid("pads {} must have {} entries", to_string(*pads), 2 * axes.size());
  for (const Dim pad : *pads) {
    if (pad.is_number() && (pad.number() < -kMaxElements || pad.number() > kMaxElements)) {
      invalid("pads {} are out of range", to_string(*pads));
    }
  }
  Dims all(2 * x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    all[axes[i]] = (*pads)[i];
    all[x.rank() + axes[i]] = (*pads)[axes.size() + i];
  }
  return all;
}

}  // namespace

Ints Transpose::order(int64_t rank) const {
  if (!permutation.empty()) return permutation;
  const Ints axes = first_axes(rank);
  return {axes.rbegin(), axes.rend()};
}

Types Transpose::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  if (!x.has_rank() && permutation.empty()) return {x};
  const int64_t rank = x.has_rank() ? x.rank() : std::ssize(permutation);
  const Ints axes = order(rank);
  Ints sorted = axes;
  std::sort(sorted.begin(), sorted.end());
  if (sorted != first_axes(rank)) invalid("{} is no permutation of {} axes", to_string(axes), rank);
  Dims shape;
  for (const int64_t axis : axes) shape.push_back(x.dim(axis));
  return {{x.element, std::move(shape)}};
}

Types Concat::infer(const Operands& operands) const {
  TensorType result{operands.type(0).element};
  Dim total = 0;
  for (size_t index = 0; index < operands.size(); ++index) {
    operands.require_same_element(0, index);
    TensorType part = operands.type(index);
    Dim size;
    if (part.has_rank()) std::swap(size, (*part.shape)[normalize_axis(axis, part.rank())]);
    if (!compatible(result, part)) {
      invalid("cannot join {} to {} along axis {}", to_string(operands.type(index)),
              to_string(operands.type(index - 1)), axis);
    }
    result = merge(result, part);
    if (total.is_number() && size.is_number()) {
      total = std::min(total.number() + size.number(), kMaxElements + 1);
    } else if (size != Dim(0)) {
      total = total == Dim(0) ? size : Dim();
    }
  }
  if (result.has_rank()) (*result.shape)[normalize_axis(axis, result.rank())] = total;
  return {result};
}

Types Split::infer(const Operands& operands) const {
  if (parts < 1 || parts > kMostParts) invalid("cannot split into {} parts", parts);
  const TensorType& x = operands.type(0);
  const Dim whole = x.has_rank() ? x.dim(normalize_axis(axis, x.rank())) : Dim();
  Dims sizes(parts);
  if (operands.has(1)) {
    sizes = operands.dims(1, "sizes").value_or(sizes);
    if (sizes.size() != parts) invalid("sizes {} must have {} entries", to_string(sizes), parts);
    if (const std::optional<Ints> numbers = numbers_in(sizes)) {
      int64_t total = 0;
      for (const int64_t size : *numbers) {
        if (size < 0 || __builtin_add_overflow(total, size, &total)) {
          invalid("sizes {} are out of range", to_string(sizes));
        }
      }
      if (conflict(total, whole)) invalid("sizes {} do not add up to {}", to_string(sizes), whole.number());
    }
  } else if (whole.is_number()) {
    const int64_t size = (whole.number() + parts - 1) / parts;
    if (size * (parts - 1) > whole.number()) invalid("cannot split a size of {} into {} parts", whole.number(), parts);
    sizes.assign(parts, size);
    sizes.back() = whole.number() - size * (parts - 1);
  }
  Types results(parts, x);
  for (int64_t part = 0; part < parts && x.has_rank(); ++part) {
    (*results[part].shape)[normalize_axis(axis, x.rank())] = sizes[part];
  }
  return results;
}

std::optional<Ints> Slice::axes(const Operands& operands) {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> starts = operands.dims(1, "starts");
  std::optional<Ints> named;
  if (operands.has(3)) {
    named = operands.ints(3, "axes");
  } else if (starts) {
    named = first_axes(std::ssize(*starts));
  }
  if (!named || !x.has_rank()) return std::nullopt;
  return normalize_axes(std::move(*named), x.rank());
}

std::vector<SliceAxis> Slice::ranges(const Operands& operands) {
  std::vector<SliceAxis> result;
  for (const int64_t size : operands.type(0).sizes()) result.push_back({0, 1, size});
  const Ints sliced = *axes(operands);
  const auto bounds = slice_bounds(operands, sliced.size());
  for (size_t i = 0; i < sliced.size(); ++i) result[sliced[i]] = bounds[i]->within(result[sliced[i]].count);
  return result;
}

Types Slice::infer(const Operands& operands) const {
  TensorType result = operands.type(0);
  const std::optional<Ints> sliced = axes(operands);
  if (!sliced) return {only_rank(result)};
  const auto bounds = slice_bounds(operands, sliced->size());
  for (size_t i = 0; i < sliced->size(); ++i) {
    Dim& dim = (*result.shape)[(*sliced)[i]];
    if (bounds[i] && dim.is_number()) {
      dim = bounds[i]->within(dim.number()).count;
    } else if (!bounds[i] || !bounds[i]->takes_all()) {
      dim = Dim();
    }
  }
  return {result};
}

Types Gather::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const TensorType& indices = operands.type(1);
  operands.require_indices(1);
  if (!x.has_rank() || !indices.has_rank()) return {{x.element}};
  Dims shape = *x.shape;
  const auto place = shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  shape.insert(place, indices.shape->begin(), indices.shape->end());
  return {{x.element, std::move(shape)}};
}

std::optional<Ints> Pad::amounts(const Operands& operands) {
  const std::optional<Dims> pads = pad_dims(operands);
  return pads ? numbers_in(*pads) : std::nullopt;
}

Types Pad::infer(const Operands& operands) const {
  TensorType result = operands.type(0);
  if (operands.has(2)) {
    operands.require_same_element(0, 2);
    operands.require_single(2, "the value to pad with");
  }
  const std::optional<Dims> pads = pad_dims(operands);
  if (!pads) return {only_rank(result)};
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    const Dim before = (*pads)[axis];
    const Dim after = (*pads)[result.rank() + axis];
    Dim& dim = (*result.shape)[axis];
    if (before == Dim(0) && after == Dim(0)) continue;
    if (!before.is_number() || !after.is_number() || !dim.is_number()) {
      dim = Dim();
      continue;
    }
    const int64_t kept = dim.number() + std::min<int64_t>(before.number(), 0) + std::min<int64_t>(after.number(), 0);
    const int64_t size = dim.number() + before.number() + after.number();
    if (size < 0 || (mode != PadMode::kConstant && kept <= 0 && size > 0)) {
      invalid("cannot pad axis {}, of size {}, by {} and {}", axis, dim.number(), before.number(), after.number());
    }
    dim = size;
  }
  return {result};
}

Types Expand::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> shape = operands.dims(1, "the shape");
  if (!shape || !x.has_rank()) return {{x.element}};
  return {{x.element, broadcast(*x.shape, *shape)}};
}

std::vector<OpInfo> movement_ops() {
  return {describe<Transpose>(), describe<Concat>(), describe<Split>(), describe<Slice>(),
          describe<Gather>(),    describe<Pad>(),    describe<Expand>()};
}

}  // namespace mxflow::dfp
