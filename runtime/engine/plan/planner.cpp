// Planning a frame for given input shapes.
#include "runtime/engine/plan/planner.h"

#include <algorithm>
#include <unordered_set>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/shape.h"
#include "runtime/engine/plan/evaluate.h"
#include "runtime/engine/plan/parts.h"
#include "runtime/engine/plan/segment_builder.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {
namespace {

// Results up to this size that follow from shapes and constants alone are computed while planning, since they may
// decide further shapes.
constexpr int64_t kMostPlannedElements = 256;

// These two bound what looking for pipelines adds to planning.
constexpr size_t kMostStages = 24;
constexpr int64_t kLeastPipelinedElements = 1 << 13;

// A light node with no more elements than this in any operand or result takes the host less time than a launch does.
constexpr int64_t kMostHostElements = 256;

std::vector<const dfp::Fact*> facts_of(std::span<const dfp::ValueId> ids, const SlotTable& table) {
  std::vector<const dfp::Fact*> facts;
  facts.reserve(ids.size());
  for (const dfp::ValueId id : ids) facts.push_back(id == dfp::kNoValue ? nullptr : &table[id]->fact);
  return facts;
}

bool is_empty(const dfp::TensorType& type) { return type.element_count() == 0; }

// Passes take the sizes of one symbol to be equal.
void check_symbols(const dfp::Model& model, std::span<const TensorView> inputs) {
  std::vector<std::optional<int64_t>> sizes(model.symbols.size());
  for (size_t port = 0; port < inputs.size(); ++port) {
    for (int64_t axis = 0; axis < std::ssize(inputs[port].shape); ++axis) {
      const dfp::Dim dim = model.values[model.body.arguments[port]].fact.type.dim(axis);
      if (!dim.is_symbol()) continue;
      const int64_t size = inputs[port].shape[axis];
      std::optional<int64_t>& known = sizes[dim.symbol_id()];
      if (known && *known != size) {
        invalid("input {}: axis {} has size {}, but must equal an earlier one of size {}",
                quote(model.input_names[port]), axis, size, *known);
      }
      known = size;
    }
  }
}

class Planner {
 public:
  Planner(const PlanContext& context, Segment& segment)
      : schedule_(context.schedule),
        block_(context.block),
        threads_(context.threads),
        table_(context.table),
        segment_(segment),
        builder_(context, segment) {}

  SegmentBuilder& builder() { return builder_; }

  // The node has run, so its results may take its operands' places.
  void pass_control(const Instruction& control, std::span<const TensorView> results) {
    const std::vector<dfp::ValueId>& outputs = control.node->outputs;
    const std::unordered_set<dfp::ValueId> is_output(outputs.begin(), outputs.end());
    std::vector<dfp::ValueId> unread;
    std::vector<dfp::ValueId> operands;
    for (const dfp::ValueId id : control.dying) (is_output.contains(id) ? unread : operands).push_back(id);
    builder_.release(operands);
    in_context(control, [&] {
      for (size_t index = 0; index < results.size(); ++index) {
        const dfp::TensorType type = dfp::TensorType::of(results[index].type, results[index].shape);
        builder_.define(outputs[index], {type}, builder_.allocate(outputs[index], type));
      }
    });
    builder_.release(unread);
    ++segment_.end;
  }

  // Goes on from `segment.end` as far as shapes can be known.
  void plan() {
    const ForkBarrier barrier;  // Kernels that are made may fill caches that all streams share.
    const std::span<const Instruction> all = block_.instructions;
    while (segment_.end < all.size()) {
      dfp::LimitScope::check_time();
      const Instruction& first = all[segment_.end];
      if (!first.blocks.empty()) segment_.control = &first;
      segment_.awaited = unknown_shape_operands(first);
      if (!segment_.is_last()) return fetch_for_next_segment(first);
      const std::span<const Instruction> rest = all.subspan(segment_.end);
      size_t covered = plan_on_coprocessor(rest);
      if (covered == 0) covered = plan_together(rest);
      if (covered == 0) {
        covered = 1;
        in_context(first, [&] { plan_one(first); });
      }
      for (const Instruction& instruction : rest.first(covered)) builder_.release(instruction.dying);
      segment_.end += covered;
    }
    builder_.fetch(block_.region->results, block_.first_result_id);
  }

 private:
  template <class Body>
  static auto in_context(const Instruction& instruction, const Body& body) -> decltype(body()) {
    return with_context([&] { return dfp::describe_node(instruction.node->op, instruction.node->origins); }, body);
  }

  std::vector<dfp::ValueId> unknown_shape_operands(const Instruction& instruction) const {
    std::vector<dfp::ValueId> unknown;
    const dfp::Node& node = *instruction.node;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const dfp::ValueId id = node.inputs[index];
      if (id != dfp::kNoValue && node.op.signature().is_shape_operand(index) && !table_[id]->fact.value) {
        unknown.push_back(id);
      }
    }
    return unknown;
  }

  void fetch_for_next_segment(const Instruction& first) {
    for (size_t index = 0; index < first.inputs.size(); ++index) {
      if (segment_.control != nullptr || first.node->op.signature().is_shape_operand(index)) {
        builder_.fetch_operand(first, index);
      }
    }
  }

  dfp::Types infer(const dfp::Node& node) const {
    const std::vector<const dfp::Fact*> inputs = facts_of(node.inputs, table_);
    dfp::Types types = node.op.infer({inputs});
    for (const dfp::TensorType& type : types) {
      if (!type.is_static()) fail(ErrorKind::kInternal, "its rule left the shape {} open", to_string(type));
    }
    return types;
  }

  void plan_one(const Instruction& instruction) {
    const dfp::Node& node = *instruction.node;
    if (!node.regions.empty()) {
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        builder_.alias(node.outputs[index], table_[instruction.inputs[index]]->fact, instruction.inputs[index]);
      }
      return;
    }
    dfp::Types types = infer(node);
    if (const std::vector<dfp::TensorPtr> values = compute_now(node, types); !values.empty()) {
      for (size_t index = 0; index < values.size(); ++index) {
        builder_.define(node.outputs[index], dfp::Fact::of(values[index]), {.address = values[index]->bytes().data()});
      }
    } else if (instruction.forwards) {
      builder_.alias(node.outputs[0], {std::move(types[0])}, node.inputs[0]);
    } else if (const std::optional<dfp::Ints> offsets = parts_in_place(node, types)) {
      for (size_t index = 0; index < types.size(); ++index) {
        builder_.alias(node.outputs[index], {std::move(types[index])}, node.inputs[0], (*offsets)[index]);
      }
    } else {
      define_results(node, std::move(types));
      builder_.add_step(schedule_.library().make(call_of(node, table_), threads_), {&instruction, 1});
    }
  }

  // Without places.
  void define_results(const dfp::Node& node, dfp::Types types) {
    for (size_t index = 0; index < types.size(); ++index)
      builder_.define(node.outputs[index], {std::move(types[index])});
  }

  // A model's output is better written straight to its place.
  std::optional<dfp::Ints> parts_in_place(const dfp::Node& node, const dfp::Types& types) const {
    if (node.inputs.empty()) return std::nullopt;
    const Slot& whole = *table_[node.inputs[0]];
    if (whole.place.kind != Place::Kind::kArena || whole.remote.bytes > 0) return std::nullopt;
    for (const dfp::ValueId id : node.outputs) {
      if (schedule_.output_for(id)) return std::nullopt;
    }
    const std::vector<const dfp::Fact*> inputs = facts_of(node.inputs, table_);
    return offsets_of_parts(node.op, {inputs}, types);
  }

  // The results, if they need no frame: they are empty, or small and made from shapes and constants alone.
  std::vector<dfp::TensorPtr> compute_now(const dfp::Node& node, const dfp::Types& types) const {
    std::vector<dfp::TensorPtr> tensors;
    if (std::all_of(types.begin(), types.end(), is_empty)) {
      for (const dfp::TensorType& type : types) tensors.push_back(dfp::share(Tensor(type.element, type.sizes())));
      return tensors;
    }
    if (const auto* shape = node.op.as<dfp::Shape>()) {
      const dfp::Ints sizes = *dfp::numbers_in(shape->select(*table_[node.inputs[0]]->fact.type.shape));
      return {dfp::share(dfp::tensor_from_ints(ElementType::kInt64, types[0].sizes(), sizes))};
    }
    if (node.op.signature().is_random || node.op.as<dfp::Offload>()) return {};
    for (const dfp::TensorType& type : types) {
      if (type.element_count() > kMostPlannedElements) return {};
    }
    for (const dfp::ValueId id : node.inputs) {
      if (id != dfp::kNoValue && !table_[id]->fact.value) return {};
      tensors.push_back(id == dfp::kNoValue ? nullptr : table_[id]->fact.value);
    }
    return evaluate_with([&](const Call& call) { return schedule_.library().make_plain(call); }, node.op, tensors);
  }

  // These two plan as many instructions as there is one kernel for, and return how many, or 0.
  size_t plan_on_coprocessor(std::span<const Instruction> rest) {
    const Instruction& first = rest[0];
    if (first.affinity == Affinity::kHost || first.forwards) return 0;
    const std::span<const Instruction> group = rest.first(std::max<size_t>(first.group_size, 1));
    const bool must_go = first.affinity == Affinity::kCoprocessor || reads_remote_values(group);
    if (!must_go && !group.back().feeds_coprocessor) return 0;
    const Coprocessor& coprocessor = *schedule_.coprocessor();
    const size_t slots_before = segment_.slots.size();
    const auto attempt = [&](const std::vector<Stage>& stages) {
      std::optional<RemotePipeline> found;
      if (!stages.empty() && (must_go || is_large(stages[0].calls.back()))) {
        found = in_context(first, [&] { return coprocessor.make(stages); });
      }
      return keep(std::move(found), stages, rest, slots_before);
    };
    const size_t covered =
        attempt(look_ahead(rest, [&](const Stage& stage) { return coprocessor.may_pipeline(stage); }));
    if (covered > 0 || group.size() == 1) return covered;
    std::optional<std::vector<Call>> alone = shape_group(rest.first(1));
    return alone ? attempt({{std::move(*alone)}}) : 0;
  }

  size_t plan_together(std::span<const Instruction> rest) {
    const KernelLibrary& library = schedule_.library();
    const bool may_pipeline = schedule_.coprocessor() == nullptr;
    if (rest[0].group_size == 0 && !(may_pipeline && reads_much(rest[0]))) return 0;
    const size_t slots_before = segment_.slots.size();
    const std::vector<Stage> stages =
        look_ahead(rest, [&](const Stage& stage) { return may_pipeline && library.may_pipeline(stage); });
    std::optional<Pipeline> found;
    in_context(rest[0], [&] {
      if (stages.size() > 1) found = library.make_pipeline(stages, threads_);
      if (found || stages.empty() || stages[0].calls.size() == 1) return;
      if (std::optional<Kernel> kernel = library.make_group(stages[0].calls, threads_)) found = {1, std::move(*kernel)};
    });
    return keep(std::move(found), stages, rest, slots_before);
  }

  // Adds the step for a kernel that was found, and drops the slots of the stages that it does not cover.
  template <class Found>
  size_t keep(std::optional<Found> found, std::span<const Stage> stages, std::span<const Instruction> rest,
              size_t slots) {
    size_t covered = 0;
    for (size_t index = 0; found && index < found->stages; ++index) covered += stages[index].calls.size();
    for (const Instruction& instruction : rest.first(covered)) slots += instruction.node->outputs.size();
    segment_.slots.resize(slots);
    if (found) builder_.add_step(std::move(found->kernel), rest.first(covered));
    return covered;
  }

  bool reads_remote_values(std::span<const Instruction> group) const {
    std::vector<dfp::ValueId> inner;
    for (const Instruction& member : group) {
      for (const dfp::ValueId id : member.inputs) {
        if (std::count(inner.begin(), inner.end(), id) == 0 && builder_.is_remote_only(id)) return true;
      }
      inner.insert(inner.end(), member.node->outputs.begin(), member.node->outputs.end());
    }
    return false;
  }

  static bool is_large(const Call& call) {
    const auto has_many = [](const dfp::Fact* fact) {
      return fact != nullptr && fact->type.element_count() > kMostHostElements;
    };
    return std::any_of(call.outputs.begin(), call.outputs.end(), has_many) ||
           std::any_of(call.inputs.begin(), call.inputs.end(), has_many);
  }

  // The stages that might run as one, with their values defined. The first may be one that joins no pipeline.
  template <class MayJoin>
  std::vector<Stage> look_ahead(std::span<const Instruction> rest, const MayJoin& may_join) {
    std::vector<Stage> stages;
    std::vector<dfp::ValueId> alive;
    while (!rest.empty() && stages.size() < kMostStages && !rest[0].forwards && rest[0].blocks.empty()) {
      const std::span<const Instruction> members = rest.first(std::max<size_t>(rest[0].group_size, 1));
      std::optional<std::vector<Call>> calls = shape_group(members);
      if (!calls) break;
      for (const Instruction& member : members) {
        alive.insert(alive.end(), member.node->outputs.begin(), member.node->outputs.end());
        for (const dfp::ValueId id : member.dying) {
          dfp::count_work(std::ssize(alive));
          std::erase(alive, id);
        }
      }
      Stage stage{std::move(*calls), alive.size() == 1 && alive == members.back().node->outputs};
      const bool joins = may_join(stage);
      if (joins || stages.empty()) stages.push_back(std::move(stage));
      if (!joins) break;
      rest = rest.subspan(members.size());
    }
    return stages;
  }

  bool reads_much(const Instruction& instruction) const {
    return std::any_of(instruction.inputs.begin(), instruction.inputs.end(), [&](dfp::ValueId id) {
      return id != dfp::kNoValue && table_[id]->fact.type.element_count() >= kLeastPipelinedElements;
    });
  }

  // Defines the group's values, without places.
  std::optional<std::vector<Call>> shape_group(std::span<const Instruction> group) {
    std::vector<Call> calls;
    for (const Instruction& instruction : group) {
      if (!unknown_shape_operands(instruction).empty()) return std::nullopt;
      const dfp::Node& node = *instruction.node;
      dfp::Types types = in_context(instruction, [&] { return infer(node); });
      if (std::all_of(types.begin(), types.end(), is_empty)) return std::nullopt;
      in_context(instruction, [&] { define_results(node, std::move(types)); });
      calls.push_back(call_of(node, table_));
    }
    return calls;
  }

  const Schedule& schedule_;
  const Block& block_;
  int threads_;
  SlotTable& table_;
  Segment& segment_;
  SegmentBuilder builder_;
};

}  // namespace

std::shared_ptr<Segment> plan_first_segment(const PlanContext& context, std::span<const TensorView> inputs) {
  if (&context.block == &context.schedule.body()) check_symbols(context.schedule.model(), inputs);
  auto segment = std::make_shared<Segment>();
  Planner planner(context, *segment);
  for (size_t port = 0; port < inputs.size(); ++port) {
    planner.builder().define_input(context.block.region->arguments[port], inputs[port], port);
  }
  planner.plan();
  return segment;
}

std::shared_ptr<Segment> plan_next_segment(const PlanContext& context, const Segment& previous,
                                           std::span<const TensorView> learned) {
  auto segment = std::make_shared<Segment>(
      Segment{.arena = previous.arena, .remote_arena = previous.remote_arena, .end = previous.end});
  segment->layouts_charge = dfp::Charge(previous.arena.own_bytes() + previous.remote_arena.own_bytes());
  Planner planner(context, *segment);
  if (previous.control != nullptr) planner.pass_control(*previous.control, learned);
  for (size_t index = 0; index < previous.awaited.size(); ++index) {
    const Slot& slot = *context.table[previous.awaited[index]];
    planner.builder().define(slot.id, dfp::Fact::of(dfp::share(Tensor(learned[index]))), slot.place, slot.remote);
  }
  planner.plan();
  return segment;
}

Call call_of(const dfp::Node& node, const SlotTable& table) {
  return {&node.op, facts_of(node.inputs, table), facts_of(node.outputs, table)};
}

}  // namespace mxflow::runtime
