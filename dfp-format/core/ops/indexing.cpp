// Rules of the operators that find, read or write the elements at places that data names.
#include "dfp-format/core/ops/indexing.h"

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::dfp {
namespace {

// The result of a scatter, whose matching gather gives `gathered`.
Types scattered(const Operands& operands, const TensorType& gathered) {
  operands.require_same_element(0, 2);
  if (!compatible(operands.type(2), gathered)) {
    invalid("the updates must be {}, not {}", to_string(gathered), to_string(operands.type(2)));
  }
  return {operands.type(0)};
}

}  // namespace

Types GatherElements::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const TensorType& indices = operands.type(1);
  operands.require_indices(1);
  if (!x.has_rank() && !indices.has_rank()) return {{x.element}};
  const int64_t rank = x.has_rank() ? x.rank() : indices.rank();
  const int64_t indexed = normalize_axis(axis, rank);
  if (!indices.has_rank()) return {{x.element, Dims(rank)}};
  if (indices.rank() != rank) invalid("the indices {} must have the rank of {}", to_string(indices), to_string(x));
  for (int64_t other = 0; other < rank; ++other) {
    if (other != indexed && conflict(indices.dim(other), x.dim(other)) &&
        indices.dim(other).number() > x.dim(other).number()) {
      invalid("the indices {} are larger than {} on axis {}", to_string(indices), to_string(x), other);
    }
  }
  return {{x.element, indices.shape}};
}

Types GatherNd::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const TensorType& indices = operands.type(1);
  operands.require_indices(1);
  if (batch_axes < 0 || (x.has_rank() && batch_axes > x.rank()) ||
      (indices.has_rank() && batch_axes >= indices.rank())) {
    invalid("{} and the indices {} cannot have {} batch axes", to_string(x), to_string(indices), batch_axes);
  }
  if (!x.has_rank() || !indices.has_rank()) return {{x.element}};
  Dims shape(indices.shape->begin(), indices.shape->end() - 1);
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    if (conflict(shape[axis], x.dim(axis))) {
      invalid("{} and the indices {} differ on batch axis {}", to_string(x), to_string(indices), axis);
    }
    shape[axis] = merge(shape[axis], x.dim(axis));
  }
  if (!indices.dim(-1).is_number()) return {{x.element}};
  const int64_t indexed = indices.dim(-1).number();
  if (indexed > x.rank() - batch_axes) {
    invalid("rows of {} indices are too long for {} with {} batch axes", indexed, to_string(x), batch_axes);
  }
  shape.insert(shape.end(), x.shape->begin() + batch_axes + indexed, x.shape->end());
  return {{x.element, std::move(shape)}};
}

Types ScatterElements::infer(const Operands& operands) const {
  return scattered(operands, GatherElements{axis}.infer(operands)[0]);
}

Types ScatterNd::infer(const Operands& operands) const {
  return scattered(operands, GatherNd{batch_axes}.infer(operands)[0]);
}

Types Find::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kBool, "the operand");
  const TensorType& x = operands.type(0);
  const Dim elements = Flatten{0}.infer(operands)[0].dim(1);
  return {{ElementType::kInt64, Dims{elements, x.has_rank() ? Dim(x.rank()) : Dim()}}, {ElementType::kInt64, Dims{1}}};
}

Types BitCast::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  if (size_of(x.element) != size_of(to)) invalid("{} and {} differ in width", name_of(x.element), name_of(to));
  return {{to, x.shape}};
}

Types Require::infer(const Operands& operands) const {
  operands.require_element(1, ElementType::kBool, "the condition");
  return {operands.type(0)};
}

std::vector<OpInfo> indexing_ops() {
  return {describe<GatherElements>(), describe<GatherNd>(), describe<ScatterElements>(), describe<ScatterNd>(),
          describe<Find>(),           describe<BitCast>(),  describe<Require>()};
}

}  // namespace mxflow::dfp
