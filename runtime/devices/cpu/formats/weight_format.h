// The table of the formats in which a product's weights may come. It feeds dispatch, the tests and the benchmarks.
#pragma once

#include <array>
#include <span>

#include "runtime/devices/cpu/gemm/target.h"
#include "runtime/devices/cpu/weights/weight_store.h"

namespace mxflow::runtime::cpu {

// A node that multiplies its first operand by a matrix.
struct Encoded {
  dfp::Op op;
  ElementType activations;
  std::vector<dfp::TensorPtr> constants;  // Its other operands. A matrix of 16-bit floats is first cast to float32.
};

struct WeightFormat {
  std::string_view name;
  // Whether it serves the operator, where operand 1 has that type.
  bool (*takes)(const dfp::Op& op, ElementType weights);
  // For constant weights. A result of null leaves them as they are stored.
  const Packed* (*create)(const ir::Node& node, WeightStore& store);
  // For the operator's call and then those of its epilogue. It never declines a lone call whose weights it has packed.
  std::optional<Kernel> (*reshape)(std::span<const Call> calls, const Target& target);
  // A float32 matrix [depth, columns] with elements in [-1, 1], as nearly as the format can hold it. Integers may stand
  // for any multiple of it.
  Encoded (*encode)(const Tensor& matrix);
};

extern const std::array<WeightFormat, 4> kFloatFormats;
extern const std::array<WeightFormat, 1> kIntegerFormats;
extern const std::array<WeightFormat, 7> kBlockFormats;
// Each file's rows.
inline constexpr std::array<std::span<const WeightFormat>, 3> kWeightFormats{kFloatFormats, kIntegerFormats,
                                                                             kBlockFormats};

// Null if there is none.
inline const WeightFormat* find_format(const dfp::Op& op, ElementType weights) {
  for (const std::span<const WeightFormat> rows : kWeightFormats) {
    for (const WeightFormat& format : rows) {
      if (format.takes(op, weights)) return &format;
    }
  }
  return nullptr;
}

// The float formats' `create`, which serves any node whose operand 1 is a matrix.
const Packed* pack_matrix(const ir::Node& node, WeightStore& store);
// How that packs float32, if it does.
std::optional<WeightShape> matmul_weight_shape(const dfp::TensorType& weights, const Kernels& kernels);

}  // namespace mxflow::runtime::cpu
