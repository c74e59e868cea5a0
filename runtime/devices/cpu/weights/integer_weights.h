// The weights of an integer product, rearranged for its kernels.
#pragma once

#include "dfp-format/core/op.h"
#include "runtime/devices/cpu/microkernels/integer_kernels.h"
#include "runtime/devices/cpu/weights/packed_weights.h"

namespace mxflow::runtime::cpu {

// The weights as a matrix [taps * run, groups * columns]. A tap reads `run` elements of the input that lie side by
// side.
struct IntegerShape {
  // For either integer product, and weights of static sizes that are not empty.
  IntegerShape(const dfp::Op& op, const dfp::TensorType& weights);

  int64_t output_channels() const { return groups * columns; }
  bool is_depthwise() const { return groups > 1 && run == 1 && columns == 1; }
  int64_t steps(Packing packing) const { return divide_up(run, packing == Packing::kBytes ? 4 : 2); }
  // In steps, which are as large as floats.
  WeightShape packed(Packing packing) const { return {taps * steps(packing), groups, columns}; }

  auto operator<=>(const IntegerShape&) const = default;

  int64_t taps = 1;
  int64_t run = 0;
  int64_t groups = 1;
  int64_t columns = 0;
  bool has_line_taps = false;  // Whether a tap is a whole line of the window.
};

// Weights as an operand holds them.
struct StoredWeights {
  const uint8_t* bytes = nullptr;
  bool is_signed = false;
  const uint8_t* zero_points = nullptr;  // May be null.
  bool has_zero_point_list = false;
};

// Weights less their zero points, in the caller's memory: first as PanelLayout has them, or for a depthwise convolution
// as padded rows; and then the sum of each output channel's.
class IntegerWeights {
 public:
  // Bytes, if these kernels get them right.
  static Packing best_packing(const IntegerShape& shape, const StoredWeights& stored, const IntegerKernels& kernels);
  static int64_t size(const IntegerShape& shape, Packing packing, const Kernels& kernels);
  static int64_t sums_offset(const IntegerShape& shape, Packing packing, const Kernels& kernels);

  // `memory` has `size` elements.
  IntegerWeights(const IntegerShape& shape, Packing packing, const Kernels& kernels, int32_t* memory);
  void pack(const StoredWeights& stored);

 private:
  IntegerShape shape_;
  Packing packing_;
  const Kernels& kernels_;
  int32_t* memory_;
  int32_t* sums_;
};

}  // namespace mxflow::runtime::cpu
