// Describing a planned step for profiles.
#include "runtime/engine/run/layer.h"

#include <algorithm>

namespace mxflow::runtime {
namespace {

// It goes by its port's name, if it has one.
Layer describe_transfer(const Transfer& transfer, const Schedule& schedule, const KnownValues& values) {
  const ModelInfo& model = schedule.ports();
  const std::vector<ValueId>& ports = transfer.is_upload ? schedule.body().arguments : schedule.body().results;
  const size_t port = std::find(ports.begin(), ports.end(), transfer.value) - ports.begin();
  return {.name = port < ports.size() ? (transfer.is_upload ? model.inputs : model.outputs)[port].name
                                      : fmt::format("%{}", transfer.value),
          .kernel = transfer.is_upload ? "upload" : "download",
          .output_shape = values[transfer.value]->fact.type.sizes(),
          .bytes = static_cast<double>(transfer.remote.bytes),
          .device = schedule.coprocessor()->name()};
}

Layer describe_delivery(const Delivery& delivery, const Schedule& schedule, const KnownValues& values) {
  Layer layer = describe_transfer({delivery.value, delivery.target}, schedule, values);
  layer.kernel = delivery.source.bytes > 0 ? "copy" : "upload";
  return layer;
}

dfp::Cost cost_of(const Instruction& instruction, const KnownValues& values) {
  std::vector<const dfp::Fact*> operands;
  for (const ValueId id : instruction.inputs) operands.push_back(id == kNoValue ? nullptr : &values[id]->fact);
  dfp::Types results;
  for (const ValueId id : instruction.outputs) results.push_back(values[id]->fact.type);
  return instruction.op.cost({operands}, results);
}

}  // namespace

Layer describe_layer(const Step& step, const Schedule& schedule, const KnownValues& values) {
  if (const auto* transfer = std::get_if<Transfer>(&step.work)) return describe_transfer(*transfer, schedule, values);
  if (const auto* delivery = std::get_if<Delivery>(&step.work)) return describe_delivery(*delivery, schedule, values);
  const auto* remote = std::get_if<RemoteWork>(&step.work);
  const ValueId result = step.instructions.back().outputs[0];
  Layer layer{.kernel = remote != nullptr ? remote->kernel->name : std::get<HostWork>(step.work).kernel->name,
              .output_shape = values[result]->fact.type.sizes(),
              .device = remote != nullptr ? schedule.coprocessor()->name() : ""};
  std::vector<dfp::Origin> origins;
  for (const Instruction& instruction : step.instructions) {
    const dfp::Cost cost = cost_of(instruction, values);
    layer.flops += cost.flops;
    layer.bytes += cost.bytes;
    // Values that never leave the kernel move no bytes.
    for (const ValueId id : instruction.outputs) {
      if (&instruction == &step.instructions.back()) break;
      layer.bytes -=
          static_cast<double>(values[id]->bytes * (1 + std::ranges::count(inputs_of(step.instructions), id)));
    }
    if (layer.name.empty() && !instruction.origins.empty()) layer.name = instruction.origins[0].name;
    if (instruction.origins.empty()) origins.push_back({std::string(instruction.op.name())});
    origins.insert(origins.end(), instruction.origins.begin(), instruction.origins.end());
  }
  layer.operators = dfp::describe_operators(step.instructions[0].op, origins);
  if (layer.name.empty()) layer.name = fmt::format("%{}", result);
  return layer;
}

}  // namespace mxflow::runtime
