// Recognising values that are quantised to bytes.
#pragma once

#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::ir {

// Whether the node is a `quantize` or a `dequantize` between float32 and bytes, with one scale for all elements.
bool converts_bytes(const Node& node);

// The node that makes `value`, if it is such a `dequantize`.
Node* dequantizer_of(const Value* value);

// The parameters of such a node.
struct Levels {
  ElementType type;
  float scale;
  int64_t zero_point;

  bool operator==(const Levels&) const = default;
};
// Nothing unless they are constant, and the scale is a positive normal number.
std::optional<Levels> levels_of(const Node& node);

// Whether each element of the node's results is one of its first operand's, so that it can work on bytes as well.
bool selects_elements(const Node& node);

// Whether the value is a large constant of bytes that would fit 4 bits.
bool is_four_bit(const Value* value);

}  // namespace mxflow::ir
