// The table of reference kernels, and the evaluation of a single node.
#include "runtime/devices/reference/reference.h"

#include <map>

#include "runtime/devices/reference/families.h"
#include "runtime/engine/plan/evaluate.h"

namespace mxflow::runtime::reference {

KernelFactory find_factory(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, KernelFactory> all;
    for (const auto& family :
         {accelerator_kernels(),    attention_kernels(),     control_kernels(),   elementwise_kernels(),
          generator_kernels(),      indexing_kernels(),      linear_kernels(),    movement_kernels(),
          narrow_product_kernels(), normalization_kernels(), ordering_kernels(),  packed_kernels(),
          pool_kernels(),           quantization_kernels(),  recurrent_kernels(), reduction_kernels(),
          resize_kernels(),         sampling_kernels(),      shape_kernels(),     signal_kernels(),
          character_kernels(),      estimator_kernels(),     picture_kernels(),   text_kernels()}) {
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
  std::vector<dfp::Fact> facts(inputs.size());
  std::vector<const dfp::Fact*> operands(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index]) operands[index] = &(facts[index] = dfp::Fact::of(inputs[index]));
  }
  return evaluate_with(make_kernel, op, operands, op.infer({operands}));
}

}  // namespace mxflow::runtime::reference
