// Weights for Winograd's inner product, and the products that gain by it.
#pragma once

#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/weights/weight_store.h"

namespace mxflow::runtime::cpu {

// Its `bytes` are as PairedLayout says.
struct PairedWeights : Packed {};

// Where the parts lie, in floats. The gains come first.
struct PairedLayout {
  explicit PairedLayout(const WeightShape& shape);

  int64_t padded_depth;
  int64_t scales;
  int64_t offsets;
  int64_t panels;
  int64_t floats;
};

// Whether users could rely on what the plain product keeps and pairs do not: that a zero weight ignores its input, or
// that weights of one sign give sums of that sign. Whole columns of zeros are kept by both.
bool needs_plain_product(std::span<const float> matrix, int64_t columns);

// For a node that multiplies its input 0 by its constant input 1, which has that shape. Null if the store has no such
// kernels, if the product is too small to gain by them, or if these weights do not suit them.
const Packed* pack_paired(const ir::Node& node, const WeightShape& shape, WeightStore& store);

}  // namespace mxflow::runtime::cpu
