// Computing a single node at once.
#include "runtime/engine/plan/evaluate.h"

namespace mxflow::runtime {

std::vector<dfp::TensorPtr> evaluate_with(const std::function<Kernel(const Call&)>& make_kernel, const dfp::Op& op,
                                          const std::vector<const dfp::Fact*>& operands, const dfp::Types& types) {
  Call call{&op, operands};
  std::vector<const void*> inputs;
  inputs.reserve(operands.size());
  for (const dfp::Fact* operand : operands)
    inputs.push_back(operand != nullptr ? operand->value->bytes().data() : nullptr);

  std::vector<dfp::Fact> facts(types.size());
  std::vector<void*> outputs;
  std::vector<dfp::TensorPtr> results;
  bool has_elements = false;
  for (size_t index = 0; index < types.size(); ++index) {
    facts[index].type = types[index];
    call.outputs.push_back(&facts[index]);
    auto result = std::make_shared<Tensor>(types[index].element, types[index].sizes());
    has_elements = has_elements || !result->bytes().empty();
    outputs.push_back(result->bytes().data());
    results.push_back(std::move(result));
  }
  if (!has_elements) return results;

  const Kernel kernel = make_kernel(call);
  Tensor scratch;
  if (kernel.scratch_bytes > 0)
    scratch.resize(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(kernel.scratch_bytes)});
  kernel.run({.inputs = inputs, .outputs = outputs, .scratch = scratch.bytes().data()});
  return results;
}

}  // namespace mxflow::runtime
