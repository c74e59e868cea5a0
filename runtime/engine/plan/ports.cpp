// A model's inputs and outputs as users see them.
#include "runtime/engine/plan/ports.h"

#include <algorithm>

namespace mxflow {

std::string describe_type(const Port& port) {
  std::string text = std::string(name_of(port.type)) + '[';
  if (!port.shape) return text + "*]";
  for (const Dimension& dimension : *port.shape) {
    if (&dimension != port.shape->data()) text += ',';
    text += dimension.size ? std::to_string(*dimension.size) : dimension.name.empty() ? "?" : printable(dimension.name);
  }
  return text + ']';
}

namespace runtime {
namespace {

std::vector<Port> describe(const ir::Graph& model, const ir::Values& values, const std::vector<std::string>& names) {
  std::vector<Port> ports;
  for (size_t index = 0; index < values.size(); ++index) {
    const dfp::TensorType& type = values[index]->type();
    Port& port = ports.emplace_back(Port{names[index], type.element});
    if (!type.has_rank()) continue;
    port.shape.emplace();
    for (const dfp::Dim dim : *type.shape) {
      Dimension& dimension = port.shape->emplace_back();
      if (dim.is_number()) dimension.size = dim.number();
      if (dim.is_symbol()) dimension.name = model.symbols[dim.symbol_id()];
    }
  }
  return ports;
}

// An open dimension goes by the name that its output declares, before that of the input that it follows from.
std::vector<Port> describe_outputs(const ir::Graph& model) {
  std::vector<Port> ports = describe(model, model.body().results(), model.output_names);
  for (size_t index = 0; index < std::min(ports.size(), model.declared_outputs.size()); ++index) {
    Port& port = ports[index];
    for (const auto& [size, name] : model.declared_outputs[index]) {
      port.declared_shape.push_back({size >= 0 ? std::optional(size) : std::nullopt, name});
    }
    if (!port.shape || port.shape->size() != port.declared_shape.size()) continue;
    for (size_t axis = 0; axis < port.shape->size(); ++axis) {
      Dimension& dimension = (*port.shape)[axis];
      if (!dimension.size && !port.declared_shape[axis].name.empty()) dimension.name = port.declared_shape[axis].name;
    }
  }
  return ports;
}

void check_input(const Port& port, const TensorView& input) {
  if (input.type != port.type || !fits(port, input.shape)) {
    invalid("wrong {}: the model takes {}, but got {}", input.type != port.type ? "type" : "shape", describe_type(port),
            to_string(dfp::TensorType::of(input.type, input.shape)));
  }
  if (byte_size(input.type, input.shape) == 0) return;
  if (input.data == nullptr) invalid("its data is null");
  if (reinterpret_cast<uintptr_t>(input.data) % dfp::size_of(input.type) != 0) {
    invalid("its data is not aligned for {}", name_of(input.type));
  }
}

}  // namespace

bool fits(const Port& port, std::span<const int64_t> shape) {
  if (!port.shape) return shape.size() <= dfp::kMaxRank;
  return std::equal(shape.begin(), shape.end(), port.shape->begin(), port.shape->end(),
                    [](int64_t size, const Dimension& dimension) { return size == dimension.size.value_or(size); });
}

ModelInfo describe_ports(const ir::Graph& model) {
  return {model.name,
          describe(model, model.body().arguments(), model.input_names),
          describe_outputs(model),
          model.metadata,
          model.spatial_axes,
          model.preprocessing};
}

void check_inputs(const ModelInfo& model, std::span<const TensorView> inputs) {
  if (inputs.size() != model.inputs.size()) {
    invalid("the model takes {} inputs, but got {}", model.inputs.size(), inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = model.inputs[index];
    with_context([&] { return "input " + quote(port.name); }, [&] { check_input(port, inputs[index]); });
  }
}

}  // namespace runtime
}  // namespace mxflow
