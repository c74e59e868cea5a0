// Rules of the operators that read or change a shape.
#include "dfp-format/core/ops/shape.h"

#include <algorithm>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

// A product of dimensions: a number times the open ones.
struct Product {
  int64_t number = 1;
  Dims open;

  explicit Product(std::span<const Dim> dims) {
    Ints numbers;
    for (const Dim dim : dims) {
      if (dim.is_number()) {
        numbers.push_back(dim.number());
      } else {
        open.push_back(dim);
      }
    }
    number = element_count(numbers);
  }

  Dim dim() const {
    if (open.empty() || number == 0) return number;
    return open.size() == 1 && number == 1 ? open[0] : Dim();
  }
};

// The size that -1 stands for, or nothing if no size fits.
std::optional<Dim> remaining_size(Product whole, const Product& part) {
  for (const Dim dim : part.open) {
    const auto match = std::find_if(whole.open.begin(), whole.open.end(), [&](Dim other) { return same(dim, other); });
    if (match == whole.open.end()) return Dim();
    whole.open.erase(match);
  }
  if (whole.number % part.number != 0) return whole.open.empty() ? std::nullopt : std::optional(Dim());
  whole.number /= part.number;
  return whole.dim();
}

// The same beside sizes of 0. Each cancels a 0 of the whole, as equal symbols do, so a batch of 0 acts like any other.
std::optional<Dim> remaining_size(Dims whole, Dims part) {
  for (auto zero = std::ranges::find(part, Dim(0)); zero != part.end(); zero = std::ranges::find(part, Dim(0))) {
    const auto match = std::ranges::find(whole, Dim(0));
    if (match == whole.end()) return numbers_in(whole) ? std::nullopt : std::optional(Dim());
    whole.erase(match);
    part.erase(zero);
  }
  return remaining_size(Product(whole), Product(part));
}

}  // namespace

Dims Shape::select(const Dims& shape) const {
  const auto rank = std::ssize(shape);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  return {shape.begin() + bound(start), shape.begin() + std::max(bound(start), bound(end))};
}

Types Shape::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  return {{ElementType::kInt64, Dims{x.has_rank() ? Dim(std::ssize(select(*x.shape))) : Dim()}}};
}

Types Reshape::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> target = operands.dims(1, "the shape");
  if (!target) return {{x.element}};
  const auto refuse = [&] { invalid("cannot reshape {} to {}", to_string(x), to_string(*target)); };

  Dims shape = *target;
  std::optional<size_t> rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& dim = shape[axis];
    const bool beyond = x.has_rank() && axis >= x.rank();
    if (dim == Dim(-1)) {
      if (rest) refuse();
      rest = axis;
      dim = 1;
    } else if (dim == Dim(0) && !allow_zero) {
      if (beyond) refuse();
      dim = x.dim(static_cast<int64_t>(axis));
    } else if (dim.is_number() && dim.number() < 0) {
      refuse();
    } else if (dim.is_symbol() && !allow_zero && !beyond && dim != x.dim(static_cast<int64_t>(axis))) {
      dim = Dim();  // Should the symbol be 0, this axis copies another size.
    }
  }

  if (rest) {
    const std::optional<Dim> size = x.has_rank() ? remaining_size(*x.shape, shape) : Dim();
    if (!size) refuse();
    shape[*rest] = *size;
  } else if (x.has_rank() && conflict(Product(*x.shape).dim(), Product(shape).dim())) {
    refuse();
  }
  return {{x.element, std::move(shape)}};
}

Types Flatten::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  if (!x.has_rank()) return {{x.element, Dims(2)}};
  const int64_t split = axis == x.rank() ? axis : normalize_axis(axis, x.rank());
  const std::span<const Dim> dims = *x.shape;
  return {{x.element, Dims{Product(dims.first(split)).dim(), Product(dims.subspan(split)).dim()}}};
}

Types Unsqueeze::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> list = operands.dims(1, "axes");
  if (!list || !x.has_rank()) return {{x.element}};
  const int64_t rank = x.rank() + std::ssize(*list);
  const std::optional<Ints> numbers = numbers_in(*list);
  if (!numbers || rank > kMaxRank) return {{x.element, Dims(rank)}};
  Ints axes = normalize_axes(*numbers, rank);
  std::sort(axes.begin(), axes.end());
  Dims shape = *x.shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {{x.element, std::move(shape)}};
}

Types Squeeze::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const std::optional<Dims> list = operands.has(1) ? operands.dims(1, "axes") : std::nullopt;
  if (!x.has_rank() || (operands.has(1) ? !list : !x.is_static())) return {{x.element}};
  Dims shape = *x.shape;
  if (!list) {
    std::erase(shape, Dim(1));
    return {{x.element, std::move(shape)}};
  }
  if (list->size() > shape.size()) invalid("cannot remove {} axes from {}", list->size(), to_string(x));
  const std::optional<Ints> numbers = numbers_in(*list);
  if (!numbers) return {{x.element, Dims(shape.size() - list->size())}};
  Ints axes = normalize_axes(*numbers, x.rank());
  std::sort(axes.rbegin(), axes.rend());
  for (const int64_t axis : axes) {
    if (conflict(shape[axis], 1)) invalid("cannot remove axis {} of {}, as its size is not 1", axis, to_string(x));
    shape.erase(shape.begin() + axis);
  }
  return {{x.element, std::move(shape)}};
}

std::vector<OpInfo> shape_ops() {
  return {describe<Shape>(), describe<Reshape>(), describe<Flatten>(), describe<Unsqueeze>(), describe<Squeeze>()};
}

}  // namespace mxflow::dfp
