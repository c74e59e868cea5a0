// Following a carried input through a model.
#include "runtime/engine/plan/lineage.h"

#include <algorithm>
#include <numeric>

#include "dfp-format/core/ops/attention.h"
#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::runtime {
namespace {

constexpr int64_t kCacheStepsAxis = 2;
// It bounds the work for a model with very many carried inputs.
constexpr size_t kMostFollowedValues = 64;

// The branch that takes that operand of an `if`, and its name for the value.
std::pair<const Block*, ValueId> capture_of(const Instruction& branching, size_t operand) {
  const size_t first = branching.blocks[0].captures.size();
  const Block& branch = branching.blocks[operand > first ? 1 : 0];
  return {&branch, branch.arguments[operand - 1 - (operand > first ? first : 0)]};
}

bool is_capture(const Instruction& instruction, size_t operand) {
  return instruction.op.as<dfp::If>() != nullptr && operand > 0;
}

// Key-value caches are [..., steps, size].
std::optional<int64_t> steps_axis_by_custom(const Port& input) {
  if (!input.name.starts_with("past") || !input.shape || input.shape->size() < 4) return std::nullopt;
  const int64_t axis = std::ssize(*input.shape) - 2;
  return (*input.shape)[axis].size ? std::nullopt : std::optional(axis);
}

}  // namespace

// How a value comes from the input.
struct LineageFinder::Path {
  dfp::Ints axes;             // The input's axis for each of its own.
  bool is_same = true;        // It is the input itself.
  bool is_joined = false;     // Steps have been added.
  bool is_whole = true;       // It starts with all of the input's steps.
  ValueId source = kNoValue;  // The first block's result on the way.
};

struct LineageFinder::Search {
  const dfp::TensorType& input;
  std::optional<int64_t> steps_axis;
  std::vector<ValueId> followed;
  std::vector<std::pair<const Instruction*, size_t>> branchings;  // The results of `if`s that were followed.
};

LineageFinder::LineageFinder(const Schedule& schedule)
    : schedule_(schedule), uses_(schedule.value_count()), is_grouped_(schedule.value_count()) {
  list_uses(schedule.body());
}

void LineageFinder::list_uses(const Block& block) {
  for (const Instruction& instruction : block.instructions) {
    for (size_t index = 0; index < instruction.inputs.size(); ++index) {
      const ValueId id = instruction.inputs[index];
      if (id != kNoValue && !schedule_.is_constant(id)) uses_[id].push_back({&instruction, index});
    }
    for (const Instruction& member : std::span(&instruction, instruction.group_size)) {
      for (const ValueId id : member.outputs) is_grouped_[id] = true;
    }
    for (const Block& inner : instruction.blocks) list_uses(inner);
  }
  for (size_t index = 0; index < block.results.size(); ++index) uses_[block.results[index]].push_back({nullptr, index});
}

std::vector<LineageFinder::Use> LineageFinder::uses_of_elements(ValueId id) const {
  std::vector<Use> uses = uses_[id];
  std::erase_if(uses, [](const Use& use) { return use.instruction && use.instruction->op.as<dfp::Shape>(); });
  return uses;
}

// The path to the instruction's result, if that holds the steps.
std::optional<LineageFinder::Path> LineageFinder::extend(Path path, const Use& use, Search& search) {
  const dfp::Op& op = use.instruction->op;
  const int64_t rank = std::ssize(path.axes);
  const auto* concat = op.as<dfp::Concat>();
  path.is_same = false;
  if (concat != nullptr || (use.index == 0 && op.as<dfp::AppendSteps>())) {
    if (use.instruction->inputs.size() == 1) return path;
    const int64_t axis = path.axes[dfp::normalize_axis(concat != nullptr ? concat->axis : kCacheStepsAxis, rank)];
    if (search.input.dim(axis).is_number() || search.steps_axis.value_or(axis) != axis) return std::nullopt;
    search.steps_axis = axis;
    path.is_joined = true;
    path.is_whole &= use.index == 0;
    return path;
  }
  if (use.index > 0) return std::nullopt;
  if (const auto* transpose = op.as<dfp::Transpose>()) {
    dfp::Ints axes = transpose->order(rank);
    for (int64_t& axis : axes) axis = path.axes[axis];
    path.axes = std::move(axes);
    return path;
  }
  path.is_whole &= op.as<dfp::Slice>() == nullptr;
  return op.as<dfp::Slice>() || op.as<dfp::Cast>() ? std::optional(path) : std::nullopt;
}

// The results of the value's block that it reaches.
std::vector<std::pair<size_t, LineageFinder::Path>> LineageFinder::follow(ValueId id, const Path& path,
                                                                          Search& search) const {
  std::vector<std::pair<size_t, Path>> ends;
  const auto go_on = [&](ValueId next, const Path& longer) {
    std::ranges::move(follow(next, longer, search), std::back_inserter(ends));
  };
  search.followed.push_back(id);
  if (search.followed.size() > kMostFollowedValues) return ends;
  for (const Use& use : uses_[id]) {
    if (use.instruction == nullptr) {
      ends.emplace_back(use.index, path);
      if (path.source == kNoValue) ends.back().second.source = id;
    } else if (is_capture(*use.instruction, use.index)) {
      for (const auto& [result, inner] : follow(capture_of(*use.instruction, use.index).second, path, search)) {
        search.branchings.emplace_back(use.instruction, result);
        go_on(use.instruction->outputs[result], inner);
      }
    } else if (const std::optional<Path> longer = extend(path, use, search)) {
      go_on(use.instruction->outputs[0], *longer);
    }
  }
  return ends;
}

// Whether a branch makes one of those results from the input in a way that was not followed.
bool LineageFinder::has_other_branch(ValueId input, const Search& search) const {
  if (search.branchings.empty()) return false;
  std::vector<bool> depends(schedule_.value_count());
  for (std::vector pending{input}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (depends[id]) continue;
    depends[id] = true;
    for (const auto& [user, operand] : uses_of_elements(id)) {
      if (user == nullptr) continue;
      if (is_capture(*user, operand)) pending.push_back(capture_of(*user, operand).second);
      pending.insert(pending.end(), user->outputs.begin(), user->outputs.end());
    }
  }
  return std::ranges::any_of(search.branchings, [&](const auto& branching) {
    return std::ranges::any_of(branching.first->blocks, [&, result = branching.second](const Block& branch) {
      return result < branch.results.size() && depends[branch.results[result]] &&
             std::ranges::count(search.followed, branch.results[result]) == 0;
    });
  });
}

// Optimum's merged decoders give a batch of none. A buffer that is emptied has no steps instead.
void LineageFinder::find_placeholder(const Block& block, size_t result, Lineage& lineage) const {
  if (result >= block.results.size()) return;
  const ValueId id = block.results[result];
  if (schedule_.is_constant(id)) {
    const dfp::Ints shape = schedule_.type_of(id).sizes();
    if (*lineage.steps_axis < std::ssize(shape) && shape[0] == 0 && shape[*lineage.steps_axis] > 0) {
      lineage.placeholder = shape;
    }
    return;
  }
  const uint32_t producer = schedule_.life_of(id).producer;
  if (producer == Life::kNone || !block.instructions[producer].op.as<dfp::If>()) return;
  const Instruction& branching = block.instructions[producer];
  for (const Block& branch : branching.blocks) find_placeholder(branch, id - branching.outputs[0], lineage);
}

bool LineageFinder::has_only_readers(ValueId present, const Instruction* append, Lineage& lineage) const {
  size_t results = 0;
  for (const auto& [user, operand] : uses_of_elements(present)) {
    if (user == nullptr) {
      ++results;
      continue;
    }
    const auto* attention = user->op.as<dfp::Attention>();
    if (append == nullptr || attention == nullptr || !attention->heads_outer || user->affinity != append->affinity ||
        (operand != dfp::Attention::kKeys && operand != dfp::Attention::kValues) ||
        (is_grouped_[user->outputs[0]] && user->group_size == 0)) {
      return false;
    }
    lineage.readers.push_back(user);
  }
  return results == 1;
}

// A block may also ignore the past's elements, or give them as they are.
bool LineageFinder::may_have_room(const Block& block, ValueId past, size_t result, Lineage& lineage) const {
  const std::vector<Use> uses = uses_of_elements(past);
  if (uses.empty()) return true;
  const Instruction* user = uses[0].instruction;
  if (result >= block.results.size() || !std::ranges::all_of(uses, [&](Use use) { return use.instruction == user; })) {
    return false;
  }
  const ValueId present = block.results[result];
  if (user == nullptr) return uses.size() == 1 && present == past;
  if (std::ranges::count(user->outputs, present) == 0) return false;
  if (user->op.as<dfp::AppendSteps>()) {
    lineage.appends.push_back(user);
    return uses.size() == 1 && uses[0].index == dfp::AppendSteps::kPast && user->affinity != Affinity::kEither &&
           !is_grouped_[present] && has_only_readers(present, user, lineage);
  }
  return has_only_readers(present, nullptr, lineage) && std::ranges::all_of(uses, [&](Use use) {
           if (!is_capture(*user, use.index)) return false;
           const auto [branch, captured] = capture_of(*user, use.index);
           return may_have_room(*branch, captured, present - user->outputs[0], lineage);
         });
}

Lineage LineageFinder::find(size_t input, size_t output) const {
  const Block& body = schedule_.body();
  const ValueId past = body.arguments[input];
  Search search{schedule_.type_of(past)};
  Lineage lineage;
  if (!search.input.has_rank()) return lineage;
  Path start{dfp::Ints(search.input.rank())};
  std::iota(start.axes.begin(), start.axes.end(), 0);

  bool is_joined = false;
  bool is_whole = true;
  for (const auto& [result, path] : follow(past, start, search)) {
    if (result != output) continue;
    if (path.is_same) lineage.handed_through.push_back(path.source);
    is_joined |= path.is_joined;
    is_whole &= path.is_whole && path.axes == start.axes;
  }
  lineage.steps_axis = search.steps_axis ? search.steps_axis : steps_axis_by_custom(schedule_.ports().inputs[input]);
  if (is_joined && is_whole && search.followed.size() <= kMostFollowedValues) lineage.kind = Lineage::Kind::kAppended;
  if (!is_joined && lineage.steps_axis) {
    find_placeholder(body, output, lineage);
    if (lineage.placeholder || !lineage.handed_through.empty()) lineage.kind = Lineage::Kind::kContext;
  }
  if (has_other_branch(past, search)) lineage.kind = Lineage::Kind::kReplaced;
  if (body.results[output] == past) lineage.kind = Lineage::Kind::kContext;
  lineage.is_axis_assumed = !search.steps_axis && lineage.kind == Lineage::Kind::kReplaced;

  if (lineage.kind != Lineage::Kind::kAppended || !may_have_room(body, past, output, lineage)) {
    lineage.appends.clear();
    lineage.readers.clear();
  }
  return lineage;
}

}  // namespace mxflow::runtime
