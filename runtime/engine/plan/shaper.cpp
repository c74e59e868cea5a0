// Working out the shapes of an instruction's results.
#include "runtime/engine/plan/shaper.h"

#include <algorithm>

#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/shape.h"
#include "runtime/engine/plan/evaluate.h"
#include "runtime/engine/plan/parts.h"

namespace mxflow::runtime {

bool may_be_planned(const dfp::Op& op) {
  return !op.signature().is_random && op.signature().regions == 0 && !op.as<dfp::Offload>();
}

const Shaping& Shaper::shape(const Instruction& instruction) {
  const bool knows_all =
      std::ranges::all_of(instruction.inputs, [&](ValueId id) { return id == kNoValue || values_[id]->fact.value; });
  key_.clear();
  key_.add(instruction.form);
  operands_.clear();
  for (const ValueId id : instruction.inputs) {
    const Known* known = id == kNoValue ? nullptr : values_[id];
    if (known != nullptr && !knows_all) known = &seen_by_kernel(instruction, operands_.size(), *known);
    key_.add(known != nullptr ? known->id : 0);
    operands_.push_back(known != nullptr ? &known->fact : nullptr);
  }
  const Shaping& shaping = shapings_.find(key_, [&](uint64_t id) {
    return with_context([&] { return instruction.describe(); }, [&] { return work_out(instruction, knows_all, id); });
  });
  for (size_t index = 0; index < shaping.results.size(); ++index) {
    values_[instruction.outputs[index]] = shaping.results[index].get();
  }
  return shaping;
}

Shaping Shaper::work_out(const Instruction& instruction, bool knows_all, uint64_t id) {
  dfp::LimitScope::check_time();
  dfp::Types types = instruction.op.infer({operands_});
  if (types.size() != instruction.outputs.size()) {
    invalid("it has {} results, not {}", types.size(), instruction.outputs.size());
  }
  for (size_t index = 0; index < types.size(); ++index) {
    if (!types[index].is_static())
      fail(ErrorKind::kInternal, "its rule left the shape {} open", to_string(types[index]));
    schedule_.check_type(instruction.outputs[index], types[index]);
    // Kernels make tables that grow with their tensors, so this cannot wait for the arena.
    dfp::LimitScope::require_room_for(types[index].byte_size());
  }
  Shaping shaping{id};
  for (dfp::TensorPtr& contents : compute(instruction, types, knows_all)) {
    shaping.results.push_back(knowns_.of(std::move(contents)));
    shaping.is_computed = true;
  }
  if (shaping.is_computed) return shaping;
  for (const ValueId input : instruction.inputs) {
    if (input != kNoValue) shaping.largest_operand = std::max(shaping.largest_operand, values_[input]->elements);
  }
  shaping.parts = offsets_of_parts(instruction.op, {operands_}, types);
  for (dfp::TensorType& type : types) shaping.results.push_back(knowns_.of(std::move(type)));
  return shaping;
}

// The results, if they are empty, or small and made from shapes and constants alone.
std::vector<dfp::TensorPtr> Shaper::compute(const Instruction& instruction, const dfp::Types& types,
                                            bool knows_all) const {
  const auto has_at_most = [&](int64_t count) {
    return std::ranges::all_of(types, [&](const dfp::TensorType& type) { return type.element_count() <= count; });
  };
  std::vector<dfp::TensorPtr> tensors;
  if (!types.empty() && has_at_most(0)) {
    for (const dfp::TensorType& type : types) tensors.push_back(dfp::share(Tensor(type.element, type.sizes())));
    return tensors;
  }
  if (const auto* shape = instruction.op.as<dfp::Shape>()) {
    const dfp::Ints sizes = *dfp::numbers_in(shape->select(*operands_[0]->type.shape));
    return {dfp::share(dfp::tensor_from_ints(ElementType::kInt64, types[0].sizes(), sizes))};
  }
  if (!knows_all || types.empty() || !may_be_planned(instruction.op) || !has_at_most(kMostPlannedElements)) return {};
  return evaluate_with([&](const Call& call) { return schedule_.library().reshape_plainly(call); }, instruction.op,
                       operands_, types);
}

KnownPtr Shaper::learn(ValueId id, const TensorView& tensor, bool with_contents) {
  dfp::TensorType type = dfp::TensorType::of(tensor.type, tensor.shape);
  schedule_.check_type(id, type);
  dfp::LimitScope::require_room_for(type.byte_size());
  return with_contents ? knowns_.of(dfp::share(Tensor(tensor))) : knowns_.of(std::move(type));
}

void Shaper::drop_unused() {
  shapings_.drop_unused();
  knowns_.drop_unused();
}

}  // namespace mxflow::runtime
