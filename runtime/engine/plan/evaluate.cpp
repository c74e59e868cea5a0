// Computing a single node at once.
#include "runtime/engine/plan/evaluate.h"

#include <algorithm>

namespace mxflow::runtime {

std::vector<dfp::TensorPtr> evaluate_with(const std::function<Kernel(const Call&)>& make_kernel, const dfp::Op& op,
                                          std::span<const dfp::TensorPtr> inputs) {
  Call call{.op = &op};
  std::vector<dfp::Fact> input_facts(inputs.size());
  std::vector<const void*> input_data;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index]) input_facts[index] = dfp::Fact::of(inputs[index]);
    call.inputs.push_back(inputs[index] ? &input_facts[index] : nullptr);
    input_data.push_back(inputs[index] ? inputs[index]->bytes().data() : nullptr);
  }

  const dfp::Types types = op.infer(call.operands());
  std::vector<dfp::Fact> output_facts(types.size());
  std::vector<void*> output_data;
  std::vector<dfp::TensorPtr> results;
  for (size_t index = 0; index < types.size(); ++index) {
    output_facts[index].type = types[index];
    call.outputs.push_back(&output_facts[index]);
    auto result = std::make_shared<Tensor>(types[index].element, types[index].sizes());
    output_data.push_back(result->bytes().data());
    results.push_back(std::move(result));
  }

  if (std::any_of(types.begin(), types.end(), [](const dfp::TensorType& type) { return type.element_count() > 0; })) {
    const Kernel kernel = make_kernel(call);
    Tensor scratch(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(kernel.scratch_bytes)});
    kernel.run({.inputs = input_data, .outputs = output_data, .scratch = scratch.bytes().data()});
  }
  return results;
}

}  // namespace mxflow::runtime
