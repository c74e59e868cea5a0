// The order of a model's nodes, and how long its values live.
#include "runtime/engine/schedule.h"

#include <algorithm>

#include "dfp-format/ops/control.h"

namespace mxflow::runtime {
namespace {

bool can_run_as_group(const dfp::Region& region) {
  const auto is_plain = [](const dfp::Node& node) { return node.regions.empty(); };
  return region.nodes.size() > 1 && std::all_of(region.nodes.begin(), region.nodes.end(), is_plain) &&
         region.results == region.nodes.back().outputs;
}

}  // namespace

Schedule::Schedule(dfp::Model model, std::unique_ptr<KernelLibrary> library)
    : model_(std::move(model)), library_(std::move(library)) {
  flatten(model_.body);
  find_lifetimes();
  bind_outputs();
  load_constants();
}

void Schedule::flatten(const dfp::Region& region) {
  for (const dfp::Node& node : region.nodes) {
    if (node.op.as<dfp::Fused>() == nullptr) {
      instructions_.push_back({.node = &node, .inputs = node.inputs, .forwards = node.op.signature().is_view});
      continue;
    }
    const dfp::Region& inner = node.regions[0];
    const size_t first = instructions_.size();
    flatten(inner);
    if (can_run_as_group(inner)) instructions_[first].group_size = inner.nodes.size();
    instructions_.push_back({.node = &node, .inputs = inner.results, .forwards = true});
  }
}

void Schedule::find_lifetimes() {
  std::vector<bool> read_later(model_.values.size());
  for (const dfp::ValueId id : model_.body.results) read_later[id] = true;
  for (auto instruction = instructions_.rbegin(); instruction != instructions_.rend(); ++instruction) {
    for (const std::span<const dfp::ValueId> ids :
         {std::span<const dfp::ValueId>(instruction->node->outputs), instruction->inputs}) {
      for (const dfp::ValueId id : ids) {
        if (id == dfp::kNoValue || read_later[id]) continue;
        read_later[id] = true;
        instruction->dying.push_back(id);
      }
    }
  }
}

// An output's claim passes back through forwarding instructions to the value that a kernel writes.
void Schedule::bind_outputs() {
  output_for_.resize(model_.values.size());
  for (size_t port = 0; port < model_.body.results.size(); ++port) output_for_[model_.body.results[port]] = port;
  for (auto instruction = instructions_.rbegin(); instruction != instructions_.rend(); ++instruction) {
    for (size_t index = 0; instruction->forwards && index < instruction->node->outputs.size(); ++index) {
      const std::optional<size_t> port = output_for_[instruction->node->outputs[index]];
      if (port) output_for_[instruction->inputs[index]] = port;
    }
  }
}

void Schedule::load_constants() {
  std::vector<bool> wanted(model_.values.size());
  for (const dfp::ValueId id : model_.body.results) wanted[id] = true;
  for (const Instruction& instruction : instructions_) {
    const std::optional<size_t> absorbed = library_->absorb(model_, *instruction.node);
    for (size_t index = 0; index < instruction.inputs.size(); ++index) {
      if (index != absorbed && instruction.inputs[index] != dfp::kNoValue) wanted[instruction.inputs[index]] = true;
    }
  }
  for (dfp::ValueId id = 0; id < model_.values.size(); ++id) {
    dfp::Value& value = model_.values[id];
    if (!value.is_constant()) continue;
    Slot& slot = constants_.emplace_back(Slot{id, {value.fact.type}});
    if (wanted[id]) {
      slot.fact.value = value.load();
      slot.place.address = slot.fact.value->bytes().data();
    }
    value.fact.value = nullptr;
    value.read = nullptr;  // The last of these closes the file.
  }
}

}  // namespace mxflow::runtime
