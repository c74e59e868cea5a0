// Widening a model's narrow weights once, when it is loaded, and not in every frame.
#pragma once

#include "dfp-format/core/model.h"

namespace mxflow::runtime {

// A constant that is computed from others whenever it is read.
dfp::Value computed_constant(dfp::TensorType type, dfp::Op op, std::vector<dfp::Value> operands);

// Replaces each `cast` or `dequantize` of constants to float32, and the reshapes and transposes after it, by such a
// one.
void widen_weights(dfp::Model& model);

}  // namespace mxflow::runtime
