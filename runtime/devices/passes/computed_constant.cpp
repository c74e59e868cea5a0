// A constant that is computed from others whenever it is read.
#include "runtime/devices/passes/computed_constant.h"

#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime {

dfp::TensorPtr ComputedConstant::operator()() const {
  std::vector<dfp::TensorPtr> tensors;
  tensors.reserve(operands.size());
  for (const Operand& operand : operands) tensors.push_back(operand.load ? operand.load() : nullptr);
  dfp::TensorPtr result = reference::evaluate(op, tensors)[0];
  if (dfp::TensorType::of(*result) != type) {
    invalid("a weight is {}, where the program states {}", to_string(dfp::TensorType::of(*result)), to_string(type));
  }
  return result;
}

ir::Value* add_computed_constant(ir::Graph& graph, const dfp::TensorType& type, dfp::Op op,
                                 const ir::Values& operands) {
  ComputedConstant constant{type, std::move(op)};
  for (const ir::Value* operand : operands) {
    constant.operands.emplace_back();
    if (operand != nullptr) constant.operands.back() = {operand->type(), operand->loader()};
  }
  return graph.add_constant(type, std::move(constant));
}

}  // namespace mxflow::runtime
