// Checks of operands that the rules of several families share.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// The value of an operand that must be one integer, as far as it is known.
inline Dim single_integer(const Operands& operands, size_t index, std::string_view role) {
  operands.require_single(index, role);
  return operands.dims(index, role).value_or(Dims(1)).front();
}

inline void require_shape(const TensorType& type, const Dims& shape, std::string_view role) {
  if (!compatible(type, {type.element, shape})) {
    invalid("{} must have the shape {}, not {}", role, to_string(shape), to_string(*type.shape));
  }
}

}  // namespace mxflow::dfp
