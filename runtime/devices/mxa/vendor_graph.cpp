// The host's graph for a DFP from the vendor's compiler.
#include "runtime/devices/mxa/vendor_graph.h"

#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/elementwise.h"

namespace mxflow::runtime {
namespace {

dfp::Ints shape_of(const mxa::WirePort& port) {
  if (port.depth == 1) return {1, port.height, port.width, port.channels};
  return {1, port.height, port.width, port.depth, port.channels};
}

}  // namespace

dfp::Model vendor_graph(std::string name, size_t graph, const Context& context) {
  dfp::Model model{.name = std::move(name)};
  const auto add_value = [&](ElementType type, const mxa::WirePort& port) {
    model.values.push_back({{dfp::TensorType::of(type, shape_of(port))}});
    return static_cast<dfp::ValueId>(model.values.size() - 1);
  };
  std::vector<dfp::ValueId> operands;
  for (const mxa::WirePort& port : context.inputs()) {
    model.input_names.push_back(fmt::format("input_{}", operands.size()));
    operands.push_back(add_value(ElementType::kFloat32, port));
    const bool is_bytes = port.format == mxa::WireFormat::kUint8;
    model.body.arguments.push_back(is_bytes ? add_value(ElementType::kUint8, port) : operands.back());
    if (is_bytes) model.body.nodes.push_back({dfp::Cast{}, {model.body.arguments.back()}, {operands.back()}});
  }
  dfp::Offload offload{.partition = static_cast<int64_t>(graph)};
  for (const mxa::WirePort& port : context.outputs()) {
    model.output_names.push_back(fmt::format("output_{}", model.output_names.size()));
    model.body.results.push_back(add_value(ElementType::kFloat32, port));
    offload.add_result(shape_of(port));
  }
  model.body.nodes.push_back({std::move(offload), std::move(operands), model.body.results});
  return model;
}

}  // namespace mxflow::runtime
