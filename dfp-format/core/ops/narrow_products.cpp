// Rules of the products of 8-bit integers.
#include "dfp-format/core/ops/narrow_products.h"

#include <array>

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::dfp {
namespace {

// What `plain` gives for int32 operands of the same shapes.
Types infer_integer_product(const Op& plain, const Operands& operands) {
  using Index = IntegerOperands;
  for (const size_t index : {Index::kX, Index::kWeights}) {
    const TensorType& type = operands.type(index);
    if (!is_byte(type.element)) invalid("needs int8 or uint8 inputs, not {}", to_string(type));
    const size_t zero_point = index + Index::kZeroPoint;
    if (operands.has(zero_point)) operands.require_element(zero_point, type.element, "a zero point");
  }
  const Fact x{{ElementType::kInt32, operands.type(Index::kX).shape}};
  const Fact weights{{ElementType::kInt32, operands.type(Index::kWeights).shape}};
  const std::array facts{&x, &weights};
  Types results = plain.infer({facts});
  if (operands.has(Index::kZeroPoint)) operands.require_single(Index::kZeroPoint, "the input's zero point");
  const auto require_list = [&](size_t index, std::string_view role) {
    const TensorType& type = operands.type(index);
    if (compatible(type, {type.element, Dims{weights.type.dim(-1)}})) return;
    invalid("{} is {}, but the weights are {}", role, to_string(type), to_string(operands.type(Index::kWeights)));
  };
  if (operands.has(Index::kWeightZeroPoint) && !is_per_tensor(operands.type(Index::kWeightZeroPoint))) {
    require_list(Index::kWeightZeroPoint, "the weights' zero point");
  }
  if (operands.has(Index::kBias)) {
    operands.require_element(Index::kBias, ElementType::kInt32, "the bias");
    require_list(Index::kBias, "the bias");
  }
  return results;
}

}  // namespace

Types IntegerConv::infer(const Operands& operands) const { return infer_integer_product(conv, operands); }

Types IntegerMatMul::infer(const Operands& operands) const {
  const TensorType& weights = operands.type(IntegerOperands::kWeights);
  if (weights.has_rank() && weights.rank() != 2) invalid("the weights must be a matrix, not {}", to_string(weights));
  return infer_integer_product(MatMul(), operands);
}

std::vector<OpInfo> narrow_product_ops() { return {describe<IntegerConv>(), describe<IntegerMatMul>()}; }

}  // namespace mxflow::dfp
