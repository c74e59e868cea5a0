// Describing a planned step for profiles.
#include "runtime/engine/run/layer.h"

#include <algorithm>

namespace mxflow::runtime {
namespace {

// It goes by its port's name, if it has one.
Layer describe_transfer(const Transfer& transfer, const Schedule& schedule, const SlotTable& table) {
  const dfp::Model& model = schedule.model();
  const std::vector<dfp::ValueId>& ports = transfer.is_upload ? model.body.arguments : model.body.results;
  const size_t port = std::find(ports.begin(), ports.end(), transfer.value) - ports.begin();
  return {.name = port < ports.size() ? (transfer.is_upload ? model.input_names : model.output_names)[port]
                                      : fmt::format("%{}", transfer.value),
          .kernel = transfer.is_upload ? "upload" : "download",
          .output_shape = table[transfer.value]->fact.type.sizes(),
          .bytes = static_cast<double>(transfer.remote.bytes),
          .device = schedule.coprocessor()->name()};
}

}  // namespace

Layer describe_layer(const Step& step, const Schedule& schedule, const SlotTable& table) {
  if (const auto* transfer = std::get_if<Transfer>(&step.work)) return describe_transfer(*transfer, schedule, table);
  const auto* remote = std::get_if<RemoteWork>(&step.work);
  Layer layer{.kernel = remote != nullptr ? remote->kernel.name : std::get<HostWork>(step.work).kernel.name,
              .output_shape = table[step.outputs()[0]]->fact.type.sizes(),
              .device = remote != nullptr ? schedule.coprocessor()->name() : ""};
  std::vector<dfp::Origin> origins;
  std::vector<const dfp::Fact*> inner;  // Values that never leave the kernel, and so move no bytes.
  for (const Instruction& instruction : step.instructions) {
    const dfp::Node& node = *instruction.node;
    const Call call = call_of(node, table);
    dfp::Types results;
    for (const dfp::Fact* output : call.outputs) results.push_back(output->type);
    const dfp::Cost cost = node.op.cost(call.operands(), results);
    layer.flops += cost.flops;
    layer.bytes += cost.bytes;
    for (const dfp::Fact* input : call.inputs) {
      if (std::count(inner.begin(), inner.end(), input) > 0) {
        layer.bytes -= static_cast<double>(input->type.byte_size());
      }
    }
    if (&instruction != &step.instructions.back()) {
      for (const dfp::TensorType& result : results) layer.bytes -= static_cast<double>(result.byte_size());
      inner.insert(inner.end(), call.outputs.begin(), call.outputs.end());
    }

    if (layer.name.empty() && !node.origins.empty()) layer.name = node.origins[0].name;
    if (node.origins.empty()) origins.push_back({std::string(node.op.name())});
    origins.insert(origins.end(), node.origins.begin(), node.origins.end());
  }
  layer.operators = dfp::describe_operators(step.instructions[0].node->op, origins);
  if (layer.name.empty()) layer.name = fmt::format("%{}", step.outputs()[0]);
  return layer;
}

}  // namespace mxflow::runtime
