// The order of a model's nodes, and how long its values live.
#include "runtime/engine/plan/schedule.h"

#include <algorithm>
#include <unordered_set>

#include "dfp-format/core/ops/control.h"
#include "runtime/engine/plan/captures.h"

namespace mxflow::runtime {
namespace {

bool can_run_as_group(const dfp::Region& region) {
  const auto is_plain = [](const dfp::Node& node) { return node.regions.empty(); };
  return region.nodes.size() > 1 && std::all_of(region.nodes.begin(), region.nodes.end(), is_plain) &&
         region.results == region.nodes.back().outputs;
}

void find_lifetimes(Block& block) {
  std::unordered_set<dfp::ValueId> read_later(block.region->results.begin(), block.region->results.end());
  for (auto instruction = block.instructions.rbegin(); instruction != block.instructions.rend(); ++instruction) {
    for (const std::span<const dfp::ValueId> ids :
         {std::span<const dfp::ValueId>(instruction->node->outputs), instruction->inputs}) {
      for (const dfp::ValueId id : ids) {
        if (id != dfp::kNoValue && read_later.insert(id).second) instruction->dying.push_back(id);
      }
    }
  }
}

}  // namespace

Schedule::Schedule(dfp::Model model, std::unique_ptr<KernelLibrary> library, std::unique_ptr<Coprocessor> coprocessor)
    : model_(std::move(model)), library_(std::move(library)), coprocessor_(std::move(coprocessor)) {
  build(body_, model_.body);
  load_constants();
}

void Schedule::build(Block& block, dfp::Region& region) {
  block.region = &region;
  flatten(region, block.instructions);
  find_lifetimes(block);
  bind_outputs(block);
  if (!coprocessor_) return;
  find_affinities(block);
  block.first_result_id = take_id(region.results.size()) - region.results.size();
}

size_t Schedule::take_id(size_t operands) {
  if (coprocessor_) next_id_ += operands;
  return next_id_++;
}

void Schedule::find_affinities(Block& block) const {
  std::unordered_set<dfp::ValueId> wanted;  // On the coprocessor.
  for (auto instruction = block.instructions.rbegin(); instruction != block.instructions.rend(); ++instruction) {
    const dfp::Node& node = *instruction->node;
    if (!instruction->blocks.empty()) continue;
    instruction->affinity = instruction->forwards ? Affinity::kEither : coprocessor_->affinity(model_, node);
    instruction->feeds_coprocessor =
        std::any_of(node.outputs.begin(), node.outputs.end(), [&](dfp::ValueId id) { return wanted.contains(id); });
    if (instruction->affinity == Affinity::kHost) continue;
    if (instruction->affinity == Affinity::kEither && !instruction->feeds_coprocessor) continue;
    for (size_t index = 0; index < instruction->inputs.size(); ++index) {
      if (!node.op.signature().is_shape_operand(index)) wanted.insert(instruction->inputs[index]);
    }
  }
}

void Schedule::flatten(dfp::Region& region, std::vector<Instruction>& instructions) {
  for (dfp::Node& node : region.nodes) {
    if (node.op.as<dfp::Fused>() != nullptr) {
      dfp::Region& inner = node.regions[0];
      const size_t first = instructions.size();
      const bool is_group = can_run_as_group(inner);
      if (is_group) inner.nodes.back().outputs = node.outputs;
      flatten(inner, instructions);
      if (is_group) {
        instructions[first].group_size = inner.nodes.size();
      } else {
        instructions.push_back({.node = &node, .inputs = inner.results, .forwards = true});
      }
      continue;
    }
    Instruction instruction{.node = &node, .forwards = node.op.signature().is_view};
    for (dfp::Region& inner : node.regions) {
      Block& block = instruction.blocks.emplace_back();
      block.captures = capture_outer_values(model_, inner);
      // As operands of the node, they stay alive until it has run.
      node.inputs.insert(node.inputs.end(), block.captures.begin(), block.captures.end());
    }
    instruction.id = take_id(node.inputs.size());
    for (size_t index = 0; index < node.regions.size(); ++index) build(instruction.blocks[index], node.regions[index]);
    instruction.inputs = node.inputs;
    instructions.push_back(std::move(instruction));
  }
}

// An output's claim passes back through forwarding instructions to the value that a kernel writes.
void Schedule::bind_outputs(const Block& block) {
  output_for_.resize(model_.values.size());
  const std::vector<dfp::ValueId>& results = block.region->results;
  for (size_t port = 0; port < results.size(); ++port) output_for_[results[port]] = port;
  for (auto instruction = block.instructions.rbegin(); instruction != block.instructions.rend(); ++instruction) {
    for (size_t index = 0; instruction->forwards && index < instruction->node->outputs.size(); ++index) {
      const std::optional<size_t> port = output_for_[instruction->node->outputs[index]];
      if (port) output_for_[instruction->inputs[index]] = port;
    }
  }
}

void Schedule::find_wanted(const Block& block, std::vector<bool>& wanted) {
  for (const dfp::ValueId id : block.region->results) wanted[id] = true;
  for (const Instruction& instruction : block.instructions) {
    const std::optional<size_t> absorbed = instruction.affinity == Affinity::kHost
                                               ? library_->absorb(model_, *instruction.node)
                                               : coprocessor_->absorb(model_, *instruction.node);
    for (size_t index = 0; index < instruction.inputs.size(); ++index) {
      if (index != absorbed && instruction.inputs[index] != dfp::kNoValue) wanted[instruction.inputs[index]] = true;
    }
    for (const Block& inner : instruction.blocks) find_wanted(inner, wanted);
  }
}

void Schedule::load_constants() {
  std::vector<bool> wanted(model_.values.size());
  find_wanted(body_, wanted);
  for (dfp::ValueId id = 0; id < model_.values.size(); ++id) {
    dfp::Value& value = model_.values[id];
    is_constant_.push_back(value.is_constant());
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
