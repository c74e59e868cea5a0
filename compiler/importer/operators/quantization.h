// What the importers of quantised operators share.
#pragma once

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

// Integers with their scale and zero point. Either of those may be null.
struct Quantized {
  Value* values;
  Value* scale;
  Value* zero_point;
};

// The float32 x as uint8, with the one scale and zero point that span its elements and 0.
Quantized quantize_dynamically(NodeContext& node, Value* x);

// The matrix product of the numbers that a and b stand for, as float32. Neither may be a vector.
Value* real_product(NodeContext& node, const Quantized& a, const Quantized& b);

}  // namespace mxflow::importer
