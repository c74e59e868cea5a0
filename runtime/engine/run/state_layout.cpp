// Pairing a model's ports for a state, and working out their first shapes.
#include "runtime/engine/run/state_layout.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/engine/plan/residence.h"

namespace mxflow {
namespace {

// What "past_key_values.0.key" and "present.0.key" have in common. The parts of sequences and optionals have nothing.
std::optional<std::string_view> stem_of(std::span<const Port> ports, size_t index, std::string_view prefix) {
  std::string_view name = ports[index].name;
  const bool is_optional = index + 1 < ports.size() && ports[index + 1].name == ports[index].name + "#present";
  if (!name.starts_with(prefix) || name.find('#') != std::string_view::npos || is_optional) return std::nullopt;
  name.remove_prefix(prefix.size());
  constexpr std::string_view kFiller = "_key_values";
  return name.starts_with(kFiller) ? name.substr(kFiller.size()) : name;
}

bool is_of_cross_attention(std::string_view name) {
  return name.find("encoder") != std::string_view::npos || name.find("cross") != std::string_view::npos;
}

}  // namespace

std::vector<Carry> carries_by_name(const ModelInfo& model) {
  std::unordered_map<std::string_view, std::string> outputs;
  for (size_t index = 0; index < model.outputs.size(); ++index) {
    if (const auto stem = stem_of(model.outputs, index, "present")) outputs.emplace(*stem, model.outputs[index].name);
  }
  std::vector<Carry> carries;
  for (size_t index = 0; index < model.inputs.size(); ++index) {
    const auto stem = stem_of(model.inputs, index, "past");
    // Holding any other input whose output has an unusual name would freeze it.
    if (stem && (outputs.contains(*stem) || is_of_cross_attention(*stem))) {
      carries.push_back({outputs[*stem], model.inputs[index].name});
    }
  }
  return carries;
}

namespace runtime {
namespace {

class PortIndex {
 public:
  PortIndex(const std::vector<Port>& ports, std::string_view role) : role_(role) {
    for (size_t index = 0; index < ports.size(); ++index) indices_.emplace(ports[index].name, index);
  }

  size_t operator()(const std::string& name) const {
    const auto found = indices_.find(name);
    if (found == indices_.end()) invalid("the model has no {} {}", role_, quote(name));
    return found->second;
  }

 private:
  std::string_view role_;
  std::unordered_map<std::string_view, size_t> indices_;
};

bool may_carry(const Port& output, const Port& input) {
  if (output.type != input.type) return false;
  if (!output.shape || !input.shape) return true;
  return std::ranges::equal(*output.shape, *input.shape, [](const Dimension& a, const Dimension& b) {
    return !a.size || !b.size || a.size == b.size;
  });
}

std::optional<int64_t> size_named(const std::string& name, const ModelInfo& model, std::span<const TensorView> inputs) {
  for (size_t port = 0; !name.empty() && port < inputs.size(); ++port) {
    const std::optional<std::vector<Dimension>>& dimensions = model.inputs[port].shape;
    for (size_t axis = 0; dimensions && axis < std::min(dimensions->size(), inputs[port].shape.size()); ++axis) {
      if ((*dimensions)[axis].name == name) return inputs[port].shape[axis];
    }
  }
  return std::nullopt;
}

// The first size of the first input that is fed, if it is open.
int64_t batch_of(const ModelInfo& model, std::span<const TensorView> inputs) {
  for (size_t port = 0; port < inputs.size(); ++port) {
    const std::optional<std::vector<Dimension>>& dimensions = model.inputs[port].shape;
    if (inputs[port].shape.empty() || !dimensions || dimensions->empty()) continue;
    return dimensions->front().size ? 1 : inputs[port].shape[0];
  }
  return 1;
}

}  // namespace

void refuse_carry(const Port& output, const std::string& type, const Port& input) {
  invalid("output {} is {}, and input {} takes {}", quote(output.name), type, quote(input.name), describe_type(input));
}

StateLayout::StateLayout(const std::shared_ptr<const Schedule>& schedule, const std::vector<Carry>& carries)
    : schedule_(schedule), roles_(schedule->value_count()) {
  const ModelInfo& model = schedule->ports();
  const PortIndex input_named(model.inputs, "input");
  const PortIndex output_named(model.outputs, "output");
  std::vector<bool> is_carried(model.inputs.size());
  std::vector<std::vector<uint32_t>> links_of(model.outputs.size());
  for (const Carry& carry : carries) {
    Link& link = links_.emplace_back(Link{input_named(carry.input)});
    link.input_port = model.inputs[link.input];
    if (is_carried[link.input]) invalid("input {} is carried twice", quote(carry.input));
    is_carried[link.input] = true;
    if (carry.output.empty()) continue;
    link.output = output_named(carry.output);
    link.output_port = model.outputs[*link.output];
    if (!may_carry(link.output_port, link.input_port)) {
      refuse_carry(link.output_port, describe_type(link.output_port), link.input_port);
    }
    links_of[*link.output].push_back(links_.size() - 1);
  }
  if (schedule->coprocessor() != nullptr) remote_memory_ = schedule->coprocessor()->memory();
  const Residence residence(*schedule);
  for (Link& link : links_) {
    if (residence.is_read_remotely(link.input) || (link.output && residence.is_made_remotely(*link.output))) {
      link.side = remote_memory_;
    }
  }
  const LineageFinder finder(*schedule);
  for (const std::vector<uint32_t>& twins : links_of) {
    for (const uint32_t index : twins) {
      if (index != twins[0]) links_[index].twin = twins[0];
      follow(index, finder, twins.size() > 1);
    }
  }
}

// Twins are copied from the output, so that must be written out.
void StateLayout::follow(uint32_t index, const LineageFinder& finder, bool has_twins) {
  Link& link = links_[index];
  Lineage lineage = finder.find(link.input, link.output.value_or(0));
  link.kind = lineage.kind;
  link.steps_axis = lineage.steps_axis;
  link.is_axis_assumed = lineage.is_axis_assumed;
  link.placeholder = std::move(lineage.placeholder);
  if (has_twins) return;
  for (const ValueId id : lineage.handed_through) roles_[id] = {Role::Kind::kHandedThrough, index};
  for (const Instruction* append : lineage.appends) roles_[append->outputs[0]] = {Role::Kind::kAppended, index};
  for (const Instruction* reader : lineage.readers) roles_[reader->outputs[0]].kind = Role::Kind::kReader;
}

StateLayout::Start StateLayout::start_of(const Link& link, const ModelInfo& model, std::span<const TensorView> inputs) {
  const Port& port = link.input_port;
  if (!link.output) invalid("the state holds input {}, which must be fed the first time", quote(port.name));
  const auto refuse = [&] {
    invalid("the state cannot tell the first shape of input {}, which takes {}, so feed it the first time",
            quote(port.name), describe_type(port));
  };
  if (!port.shape) refuse();
  Start start;
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
    const int64_t axis = std::ssize(start.shape);
    std::optional<int64_t> size = axis == link.steps_axis ? 0 : dimension.size;
    if (axis == link.steps_axis && link.is_axis_assumed) size = size_named(dimension.name, model, inputs).value_or(0);
    if (!size && link.output_port.shape) size = (*link.output_port.shape)[axis].size;
    if (!size) size = size_named(dimension.name, model, inputs);
    if (!size && std::exchange(start.is_guessed, true)) refuse();
    start.shape.push_back(size ? *size : batch_of(model, inputs));
  }
  return start;
}

}  // namespace runtime
}  // namespace mxflow
