// Listing a graph's nodes as instructions.
#include "runtime/engine/plan/schedule.h"

#include <algorithm>
#include <unordered_set>

#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"
#include "runtime/engine/plan/ports.h"
#include "runtime/engine/plan/shaper.h"

namespace mxflow::runtime {
namespace {

// For each result of a loop's body that is its own argument with rows after it, and that nothing else reads: the
// `concat`.
std::vector<const ir::Node*> find_appends(const ir::Region& region) {
  const ir::Values arguments = region.arguments();
  const ir::Values results = region.results();
  std::vector<const ir::Node*> appends(results.size());
  if (region.parent() == nullptr || !region.parent()->as<dfp::Loop>()) return appends;
  for (size_t index = 1; index < arguments.size(); ++index) {
    const ir::Node* node = results[index]->producer();
    const auto* concat = node != nullptr ? node->as<dfp::Concat>() : nullptr;
    if (concat != nullptr && concat->axis == 0 && node->input_count() == 2 && node->input(0) == arguments[index] &&
        node->input(1) != arguments[index] && results[index]->uses().size() == 1) {
      appends[index] = node;
    }
  }
  return appends;
}

}  // namespace

class Scheduler {
 public:
  explicit Scheduler(Schedule& schedule) : schedule_(schedule) {}

  // A block while it is being listed.
  struct Draft {
    Block& block;
    Draft* outer = nullptr;
    std::unordered_map<const ir::Value*, ValueId> ids;
    std::vector<std::vector<ValueId>> inputs;  // These two are by instruction.
    std::vector<std::vector<ValueId>> outputs;
  };

  void build(const ir::Region& region, Block& block, Draft* outer) {
    Draft draft{block, outer};
    for (const ir::Value* argument : region.arguments()) block.arguments.push_back(define(argument, draft));
    const std::vector<const ir::Node*> appends = find_appends(region);
    const std::unordered_set<const ir::Node*> skipped(appends.begin(), appends.end());
    for (const ir::Node& node : region.nodes()) {
      if (!skipped.contains(&node)) add(node, draft);
    }
    for (const ir::Value* result : region.results()) {
      const ir::Node* append = appends[block.results.size()];
      block.appends.push_back(append != nullptr);
      block.results.push_back(id_of(append != nullptr ? append->input(1) : result, draft));
    }
    find_lives(draft);
    find_ports(block);
    for (Instruction& instruction : block.instructions) instruction.form = form_of(instruction);
    if (!schedule_.coprocessor_) return;
    find_feeders(block);
    block.first_result_id = take_id(block.results.size()) - block.results.size();
  }

 private:
  ValueId add_value(const dfp::TensorType& type, bool is_planned = false) {
    schedule_.types_.push_back(type);
    schedule_.lives_.emplace_back();
    schedule_.is_constant_.push_back(false);
    is_planned_.push_back(is_planned);
    return schedule_.types_.size() - 1;
  }

  ValueId define(const ir::Value* value, Draft& draft, bool is_planned = false) {
    return draft.ids[value] = add_value(value->type(), is_planned);
  }

  ValueId add_constant(KnownPtr known, const void* address) {
    const ValueId id = add_value(known->fact.type, known->fact.value != nullptr);
    schedule_.is_constant_[id] = true;
    schedule_.constants_.push_back({id, std::move(known), address});
    return id;
  }

  // A value of an outer block becomes a further argument.
  ValueId id_of(const ir::Value* value, Draft& draft) {
    if (value == nullptr) return kNoValue;
    auto& ids = value->is_constant() ? constant_ids_ : draft.ids;
    if (const auto found = ids.find(value); found != ids.end()) return found->second;
    if (value->is_constant()) {
      const KnownPtr known = knowns_.of(schedule_.library_->load(*value));
      return ids[value] = add_constant(known, known->fact.value->bytes().data());
    }
    draft.block.captures.push_back(id_of(value, *draft.outer));
    return draft.block.arguments.emplace_back(define(value, draft));
  }

  size_t take_id(size_t operands) {
    if (schedule_.coprocessor_) next_id_ += operands;
    return next_id_++;
  }

  static void append(Instruction instruction, std::vector<ValueId> inputs, std::vector<ValueId> outputs, Draft& draft) {
    draft.block.instructions.push_back(std::move(instruction));
    draft.inputs.push_back(std::move(inputs));
    draft.outputs.push_back(std::move(outputs));
  }

  void add_group(const ir::Node& node, Draft& draft) {
    const ir::Region& region = *node.regions()[0];
    std::vector<Instruction>& instructions = draft.block.instructions;
    const size_t first = instructions.size();
    for (const ir::Node& member : region.nodes()) add(member, draft);
    const ir::Values results = region.results();
    const auto is_plain = [](const ir::Node& member) { return member.regions().empty(); };
    if (region.nodes().size() > 1 && instructions.size() - first == region.nodes().size() &&
        std::all_of(region.nodes().begin(), region.nodes().end(), is_plain) &&
        results == region.nodes().back().outputs()) {
      instructions[first].group_size = region.nodes().size();
    }
    for (size_t index = 0; index < results.size(); ++index) {
      const ValueId id = id_of(results[index], draft);
      draft.ids[node.output(index)] = id;
      with_context([&] { return node.describe(); }, [&] { schedule_.check_type(id, node.output(index)->type()); });
      schedule_.types_[id] = merge(schedule_.types_[id], node.output(index)->type());
    }
  }

  // From here on, the block knows the contents of the node's shape operands.
  void await_shape_operands(const ir::Node& node, Draft& draft) {
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (!node.op().signature().is_shape_operand(index)) continue;
      const ValueId id = id_of(node.input(index), draft);
      if (id == kNoValue || is_planned_[id]) continue;
      inputs.push_back(id);
      outputs.push_back(define(node.input(index), draft, true));
    }
    if (inputs.empty()) return;
    const size_t id = take_id(inputs.size());
    append({.op = node.op(), .kind = Instruction::Kind::kAwait, .id = id, .origins = node.origins}, std::move(inputs),
           std::move(outputs), draft);
  }

  // Whether the shaper will surely compute the node's results.
  bool is_planned(const ir::Node& node, std::span<const ValueId> inputs) const {
    const auto is_small = [](const ir::Value* output) {
      return output->type().is_static() && output->type().element_count() <= kMostPlannedElements;
    };
    return node.as<dfp::Shape>() ||
           (may_be_planned(node.op()) && std::ranges::all_of(node.outputs(), is_small) &&
            std::ranges::all_of(inputs, [&](ValueId id) { return id == kNoValue || is_planned_[id]; }));
  }

  void create(const ir::Node& node, Instruction& instruction) const {
    Coprocessor* coprocessor = schedule_.coprocessor_.get();
    if (!node.regions().empty()) {
      instruction.kind = Instruction::Kind::kControl;
    } else if (node.op().signature().is_view) {
      instruction.kind = Instruction::Kind::kView;
      if (coprocessor != nullptr) instruction.affinity = Affinity::kEither;
    } else {
      if (coprocessor != nullptr) instruction.affinity = coprocessor->affinity(node);
      const bool is_remote = coprocessor != nullptr && instruction.affinity != Affinity::kHost;
      instruction.packed = is_remote ? coprocessor->create(node) : schedule_.library_->create(node);
    }
  }

  void add(const ir::Node& node, Draft& draft) {
    if (node.as<dfp::Fused>()) return add_group(node, draft);
    await_shape_operands(node, draft);
    Instruction instruction{.op = node.op(), .origins = node.origins};
    create(node, instruction);
    const Packed* packed = instruction.packed;
    std::vector<ValueId> inputs;
    for (const ir::Value* input : node.inputs()) {
      const bool is_packed = packed != nullptr && input != nullptr && inputs.size() >= packed->operand &&
                             inputs.size() < packed->operand + packed->operands;
      inputs.push_back(is_packed ? add_constant(knowns_.of(input->type()), packed->bytes) : id_of(input, draft));
    }
    for (const auto& region : node.regions()) {
      Block& block = instruction.blocks.emplace_back();
      build(*region, block, &draft);
      // As operands of the node, they stay alive until it has run.
      inputs.insert(inputs.end(), block.captures.begin(), block.captures.end());
    }
    instruction.id = take_id(inputs.size());
    const bool is_known_early = is_planned(node, inputs);
    std::vector<ValueId> outputs;
    for (const ir::Value* output : node.outputs()) outputs.push_back(define(output, draft, is_known_early));
    append(std::move(instruction), std::move(inputs), std::move(outputs), draft);
  }

  // It also gives the instructions their lists of values.
  void find_lives(const Draft& draft) {
    Block& block = draft.block;
    std::vector<std::vector<ValueId>> dying(block.instructions.size());
    std::unordered_set<ValueId> read_later(block.results.begin(), block.results.end());
    size_t entries = 0;
    for (size_t index = dying.size(); index-- > 0;) {
      for (const ValueId id : draft.outputs[index]) schedule_.lives_[id].producer = index;
      for (const std::vector<ValueId>* ids : {&draft.outputs[index], &draft.inputs[index]}) {
        for (const ValueId id : *ids) {
          if (id == kNoValue || schedule_.is_constant(id) || !read_later.insert(id).second) continue;
          schedule_.lives_[id].last_use = index;
          dying[index].push_back(id);
        }
      }
      entries += draft.inputs[index].size() + draft.outputs[index].size() + dying[index].size();
    }
    block.lists.reserve(entries);
    const auto keep = [&](const std::vector<ValueId>& ids) {
      block.lists.insert(block.lists.end(), ids.begin(), ids.end());
      return std::span<const ValueId>(block.lists).last(ids.size());
    };
    for (size_t index = 0; index < dying.size(); ++index) block.instructions[index].inputs = keep(draft.inputs[index]);
    for (size_t index = 0; index < dying.size(); ++index) {
      block.instructions[index].outputs = keep(draft.outputs[index]);
      block.instructions[index].dying = keep(dying[index]);
    }
  }

  // A result's claim passes back through views to the value that a kernel writes.
  void find_ports(const Block& block) {
    std::vector<Life>& lives = schedule_.lives_;
    for (size_t port = 0; port < block.results.size(); ++port) lives[block.results[port]].port = port;
    for (auto view = block.instructions.rbegin(); view != block.instructions.rend(); ++view) {
      if (view->kind != Instruction::Kind::kView || lives[view->outputs[0]].port == Life::kNone) continue;
      lives[view->inputs[0]].port = lives[view->outputs[0]].port;
    }
  }

  static void find_feeders(Block& block) {
    std::unordered_set<ValueId> wanted;  // On the coprocessor.
    for (auto instruction = block.instructions.rbegin(); instruction != block.instructions.rend(); ++instruction) {
      if (instruction->kind == Instruction::Kind::kControl) continue;
      instruction->feeds_coprocessor =
          std::ranges::any_of(instruction->outputs, [&](ValueId id) { return wanted.contains(id); });
      if (instruction->affinity == Affinity::kHost) continue;
      if (instruction->affinity == Affinity::kEither && !instruction->feeds_coprocessor) continue;
      for (size_t index = 0; index < instruction->inputs.size(); ++index) {
        if (!instruction->op.signature().is_shape_operand(index)) wanted.insert(instruction->inputs[index]);
      }
    }
  }

  // Of the operator, of what has been packed for it, and of the stored types that its results are held to.
  uint32_t form_of(const Instruction& instruction) {
    MemoKey key;
    const auto add_list = [&](const auto& list) {
      key.add(list.size());
      key.add_bytes(list.data(), list.size() * sizeof(list[0]));
    };
    add_list(instruction.op.name());
    const std::vector<dfp::Attribute> attributes = instruction.op.attributes();
    key.add(attributes.size());
    for (const dfp::Attribute& attribute : attributes) {
      add_list(attribute.name);
      std::visit(
          [&]<class T>(const T& value) {
            if constexpr (std::is_arithmetic_v<T>) {
              key.add_bytes(&value, sizeof value);
            } else {
              add_list(value);
            }
          },
          attribute.value);
    }
    const Packed* packed = instruction.packed;
    key.add(packed != nullptr ? packed->layout : 0);
    key.add(packed != nullptr && packed->layout == 0 ? reinterpret_cast<uintptr_t>(packed) : 0);
    for (const ValueId id : instruction.outputs) {
      const dfp::TensorType& type = schedule_.type_of(id);
      key.add(type.has_rank() ? type.rank() : -1);
      for (const dfp::Dim dim : type.shape.value_or(dfp::Dims())) key.add(dim.is_number() ? dim.number() : -1);
    }
    return forms_.find(key, [](uint64_t id) { return static_cast<uint32_t>(id); });
  }

  Schedule& schedule_;
  KnownTable knowns_{KnownTable::Owner::kSchedule};
  std::unordered_map<const ir::Value*, ValueId> constant_ids_;
  std::vector<bool> is_planned_;  // By value: whether every plan surely knows its contents.
  Memo<uint32_t> forms_;
  size_t next_id_ = 0;
};

Schedule::Schedule(const ir::Graph& graph, std::unique_ptr<KernelLibrary> library,
                   std::unique_ptr<Coprocessor> coprocessor)
    : ports_(describe_ports(graph)),
      symbol_count_(graph.symbols.size()),
      library_(std::move(library)),
      coprocessor_(std::move(coprocessor)) {
  Scheduler(*this).build(graph.body(), body_, nullptr);
}

void Schedule::check_type(ValueId id, const dfp::TensorType& type) const {
  if (!compatible(types_[id], type)) {
    invalid("its result is {}, where the program states {}", to_string(type), to_string(types_[id]));
  }
}

}  // namespace mxflow::runtime
