// Tensor types: limits, comparison and spelling.
#include "dfp-format/core/tensor_type.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace mxflow::dfp {
namespace {

// Zeros and open dimensions count as 1 against the limit, so that strides within an empty tensor are safe too.
template <class Size>
int64_t checked_product(std::span<const Size> sizes) {
  int64_t product = 1;
  bool empty = false;
  for (const Dim size : sizes) {
    if (!size.is_number()) continue;
    if (size.number() < 0) invalid("shape {} has a negative size", to_string(sizes));
    if (size.number() == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, size.number(), &product) || product > kMaxElements) {
      fail(ErrorKind::kResource, "shape {} is too large; the limit is 2^{} elements", to_string(sizes),
           std::countr_zero(uint64_t{kMaxElements}));
    }
  }
  return empty ? 0 : product;
}

}  // namespace

TensorType TensorType::of(ElementType element, std::span<const int64_t> sizes) {
  return {element, Dims(sizes.begin(), sizes.end())};
}

bool TensorType::is_static() const {
  return shape && std::all_of(shape->begin(), shape->end(), [](Dim dim) { return dim.is_number(); });
}

Ints TensorType::sizes() const {
  std::optional<Ints> sizes = shape ? numbers_in(*shape) : std::nullopt;
  if (!sizes) fail(ErrorKind::kInternal, "the sizes of {} are not known yet", to_string(*this));
  return std::move(*sizes);
}

int64_t TensorType::element_count() const { return checked_product<Dim>(*shape); }

int64_t element_count(std::span<const int64_t> sizes) { return checked_product(sizes); }

std::optional<Ints> numbers_in(std::span<const Dim> dims) {
  Ints numbers;
  numbers.reserve(dims.size());
  for (const Dim dim : dims) {
    if (!dim.is_number()) return std::nullopt;
    numbers.push_back(dim.number());
  }
  return numbers;
}

Ints first_axes(int64_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) invalid("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normalize_axes(Ints axes, int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) invalid("axis {} is named twice", *axis);
  }
  return axes;
}

void check_type(const TensorType& type) {
  if (!type.has_rank()) return;
  if (type.rank() > kMaxRank) unsupported("rank {} is above the limit of {}", type.rank(), kMaxRank);
  checked_product<Dim>(*type.shape);
}

bool compatible(const TensorType& a, const TensorType& b) {
  if (a.element != b.element) return false;
  if (!a.has_rank() || !b.has_rank()) return true;
  return std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                    [](Dim x, Dim y) { return !conflict(x, y); });
}

Dim merge(Dim a, Dim b) { return b.is_number() || a.is_unknown() ? b : a; }

TensorType merge(const TensorType& a, const TensorType& b) {
  if (!a.has_rank()) return b;
  TensorType merged = a;
  for (int64_t axis = 0; axis < a.rank(); ++axis) (*merged.shape)[axis] = merge(a.dim(axis), b.dim(axis));
  return merged;
}

TensorType join(const TensorType& a, const TensorType& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return {a.element};
  TensorType joined = a;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) != b.dim(axis)) (*joined.shape)[axis] = Dim();
  }
  return joined;
}

std::string to_string(std::span<const Dim> dims) {
  std::string text = "[";
  for (const Dim dim : dims) {
    if (text.size() > 1) text += ',';
    if (!dim.is_number()) text += '?';
    if (!dim.is_unknown()) text += std::to_string(dim.number());
  }
  return text + ']';
}

std::string to_string(std::span<const int64_t> sizes) { return to_string(Dims(sizes.begin(), sizes.end())); }

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.element)) + (type.has_rank() ? to_string(*type.shape) : "[*]");
}

}  // namespace mxflow::dfp
