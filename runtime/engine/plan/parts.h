// Finding the slices and splits whose results are runs of their operand, and so need no copy.
#pragma once

#include <optional>

#include "dfp-format/core/op.h"

namespace mxflow::runtime {

// Where each result starts in operand 0, in bytes, if each is a run of it that is not empty. All types are static.
std::optional<dfp::Ints> offsets_of_parts(const dfp::Op& op, const dfp::Operands& operands, const dfp::Types& results);

}  // namespace mxflow::runtime
