// Finding the slices and splits whose results are runs of their operand.
#include "runtime/engine/plan/parts.h"

#include "dfp-format/core/ops/movement.h"

namespace mxflow::runtime {
namespace {

// Once an axis keeps several indices, all later ones must be whole.
bool is_run(const dfp::TensorType& whole, const dfp::TensorType& part) {
  bool spreads = false;
  for (int64_t axis = 0; axis < whole.rank(); ++axis) {
    if (spreads && part.dim(axis) != whole.dim(axis)) return false;
    spreads = spreads || part.dim(axis).number() > 1;
  }
  return part.element_count() > 0;
}

}  // namespace

std::optional<dfp::Ints> offsets_of_parts(const dfp::Op& op, const dfp::Operands& operands, const dfp::Types& results) {
  if (!op.as<dfp::Slice>() && !op.as<dfp::Split>()) return std::nullopt;
  const dfp::TensorType& whole = operands.type(0);
  dfp::Ints offsets;
  int64_t next = 0;
  for (const dfp::TensorType& part : results) {
    if (!is_run(whole, part)) return std::nullopt;
    offsets.push_back(next);
    next += static_cast<int64_t>(part.byte_size());
  }
  if (op.as<dfp::Split>()) return offsets;
  const std::vector<dfp::SliceAxis> ranges = dfp::Slice::ranges(operands);
  int64_t first = 0;
  for (int64_t axis = 0; axis < whole.rank(); ++axis) {
    if (ranges[axis].count > 1 && ranges[axis].step != 1) return std::nullopt;
    first = first * whole.dim(axis).number() + ranges[axis].start;
  }
  return dfp::Ints{first * static_cast<int64_t>(dfp::size_of(whole.element))};
}

}  // namespace mxflow::runtime
