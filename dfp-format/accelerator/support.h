// Which nodes the accelerator can run.
#pragma once

#include <functional>
#include <string>

#include "dfp-format/core/op.h"

namespace mxflow::mxa {

// Whether the operator runs on MAC cores, with weights in operand 1 whose last axis has the output channels.
bool has_weights(const dfp::Op& op);

// Why the accelerator cannot run a node without regions. Empty if it can.
std::string why_unsupported(const dfp::Op& op, const dfp::Operands& operands, const dfp::Types& results,
                            const std::function<bool(size_t operand)>& is_constant);

}  // namespace mxflow::mxa
