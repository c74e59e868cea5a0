// Rules of the Fourier transform.
#include "dfp-format/core/ops/signal.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {

std::optional<int64_t> Dft::axis(const Operands& operands) {
  const TensorType& x = operands.type(0);
  const Dim given = single_integer(operands, 1, "the axis");
  if (!given.is_number() || !x.has_rank()) return std::nullopt;
  const int64_t axis = normalize_axis(given.number(), x.rank());
  if (axis == x.rank() - 1) invalid("axis {} holds the real and imaginary parts", given.number());
  return axis;
}

Dim Dft::length(const Operands& operands) const {
  Dim n;
  if (operands.has(2)) {
    n = single_integer(operands, 2, "the length");
  } else if (const std::optional<int64_t> along = axis(operands)) {
    n = operands.type(0).dim(*along);
    if (inverse && one_sided) n = n.is_number() ? Dim(2 * (n.number() - 1)) : Dim();
  }
  if (n.is_number() && (n.number() < 1 || n.number() > kMaxElements)) {
    invalid("a transform's length of {} is out of range", n.number());
  }
  return n;
}

Types Dft::infer(const Operands& operands) const {
  operands.require_float(0);
  const TensorType& x = operands.type(0);
  if (x.has_rank() && (x.rank() < 2 || (conflict(x.dim(-1), 1) && conflict(x.dim(-1), 2)))) {
    invalid("needs an input of rank 2 or more whose last size is 1 or 2, not {}", to_string(x));
  }
  const std::optional<int64_t> along = axis(operands);
  Dim size = length(operands);
  if (!x.has_rank()) return {{x.element}};
  if (one_sided && !inverse) size = size.is_number() ? Dim(size.number() / 2 + 1) : Dim();
  Dims shape = along ? *x.shape : Dims(x.rank());
  if (along) shape[*along] = size;
  shape.back() = inverse && one_sided ? 1 : 2;
  return {{x.element, std::move(shape)}};
}

// The customary count, 5 n log2(n) for each transform.
double Dft::flops(const Operands& operands, const Types& results) const {
  const TensorType& y = results[0];
  const std::optional<int64_t> along = axis(operands);
  const Dim size = length(operands);
  // A declared type can make the result static while the axis or the length is known only in a frame.
  if (!along || !size.is_number() || y.element_count() == 0) return 0;
  const int64_t lines = y.element_count() / y.dim(*along).number() / y.dim(-1).number();
  const auto n = static_cast<double>(size.number());
  return 5 * n * std::log2(n) * static_cast<double>(lines);
}

std::vector<OpInfo> signal_ops() { return {describe<Dft>()}; }

}  // namespace mxflow::dfp
