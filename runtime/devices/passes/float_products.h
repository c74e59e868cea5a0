// Computing a model's integer products in float32, for a device on which that is faster.
#pragma once

#include <functional>

#include "dfp-format/core/model.h"

namespace mxflow::runtime {

// `prefers_floats` is asked about each integer product whose weights are constant, and whose sums its group scales by a
// constant. The results stay the same within rounding: what passed between two such layers as bytes stays a float, and
// is rounded to the same levels unless its `quantize` is optional.
void use_float_products(dfp::Model& model, const std::function<bool(const dfp::Node&)>& prefers_floats);

}  // namespace mxflow::runtime
