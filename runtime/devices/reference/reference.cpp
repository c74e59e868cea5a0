// The table of reference kernels, and the evaluation of a single node.
#include "runtime/devices/reference/reference.h"

#include <algorithm>
#include <map>

#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

KernelFactory find_factory(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, KernelFactory> all;
    for (const auto& family :
         {accelerator_kernels(), control_kernels(), elementwise_kernels(), generator_kernels(), indexing_kernels(),
          linear_kernels(), movement_kernels(), narrow_product_kernels(), normalization_kernels(), ordering_kernels(),
          pool_kernels(), quantization_kernels(), recurrent_kernels(), reduction_kernels(), resize_kernels(),
          sampling_kernels(), shape_kernels(), signal_kernels()}) {
      for (const KernelEntry& entry : family) all.emplace(entry.name, entry.make);
    }
    return all;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

Kernel make_kernel(const Call& call) {
  const KernelFactory make = find_factory(call.op->name());
  if (make == nullptr) fail(ErrorKind::kInternal, "{} has no reference kernel", call.op->name());
  Kernel kernel = make(call);
  kernel.name = "reference " + std::string(call.op->name());
  return kernel;
}

std::vector<dfp::TensorPtr> evaluate(const dfp::Op& op, std::span<const dfp::TensorPtr> inputs) {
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

}  // namespace mxflow::runtime::reference
