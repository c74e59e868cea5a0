// Arithmetic on sizes that may be open, and checks of shapes.
#include "compiler/importer/operators/sizes.h"

#include "compiler/importer/operators/checks.h"

namespace mxflow::importer {
namespace {

bool are_numbers(Size a, Size b) { return a.dim.is_number() && b.dim.is_number(); }

}  // namespace

Size Sizes::sum(Size a, Size b) const {
  if (are_numbers(a, b)) return a.dim.number() + b.dim.number();
  return {{}, node_->plus(list(a), list(b))};
}

Size Sizes::difference(Size a, Size b) const {
  if (are_numbers(a, b)) return a.dim.number() - b.dim.number();
  return {{}, node_->minus(list(a), list(b))};
}

Size Sizes::product(Size a, Size b) const {
  if (are_numbers(a, b)) return dfp::element_count(Ints{a.dim.number(), b.dim.number()});
  if (a.dim == dfp::Dim(1) || b.dim == dfp::Dim(1)) return a.dim == dfp::Dim(1) ? b : a;
  return {{}, node_->times(list(a), list(b))};
}

Size Sizes::quotient(Size whole, Size parts, std::string_view role) const {
  if (parts.dim == dfp::Dim(1)) return whole;
  if (!are_numbers(whole, parts)) return {{}, node_->over(list(whole), list(parts))};
  if (parts.dim.number() < 1 || whole.dim.number() % parts.dim.number() != 0) {
    invalid("{} is {}, which does not divide by {}", role, whole.dim.number(), parts.dim.number());
  }
  return whole.dim.number() / parts.dim.number();
}

Value* Sizes::list(llvm::ArrayRef<Size> sizes) const {
  dfp::Dims dims;
  for (const Size& size : sizes) dims.push_back(size.dim);
  if (const std::optional<Ints> numbers = dfp::numbers_in(dims)) return node_->ints(*numbers);
  ir::Values parts;
  for (const Size& size : sizes) parts.push_back(size.dim.is_number() ? node_->ints({size.dim.number()}) : size.list);
  return node_->concat(parts);
}

Value* Sizes::reshape(Value* x, llvm::ArrayRef<Size> sizes) const { return node_->reshape_to(x, list(sizes)); }

Sized Sizes::require(Value* x, std::string_view role, llvm::ArrayRef<Size> sizes) const {
  dfp::Dims expected;
  for (const Size& size : sizes) expected.push_back(size.dim);
  if (!compatible(x->type(), {x->type().element, expected})) {
    invalid("{} is {}, but must have the shape {}", role, to_string(x->type()), dfp::to_string(expected));
  }
  x = with_rank(*node_, x, std::ssize(sizes), role);
  Sized result{x, {}};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const dfp::Dim dim = x->type().dim(axis);
    result.sizes.emplace_back(dim, dim.is_number() ? nullptr : node_->size(x, axis));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].is_any() || same(result[axis].dim, expected[axis])) continue;
    result.sizes[axis] = sizes[axis];
    // A copy suits lists and tables. For larger tensors, a reshape that changes one size alone is free and fails
    // unless the size is right, though the passes may drop it where no other size is open.
    result.value = sizes.size() <= 2 ? with_sizes(*node_, result.value, list(result.sizes), role)
                                     : reshape(result.value, result.sizes);
  }
  return result;
}

}  // namespace mxflow::importer
