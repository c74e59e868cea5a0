// Planning a frame for given input shapes: every value's shape and place, and a kernel for every node.
//
// A plan is a chain of segments. A segment ends where a shape depends on a value that only running can tell, or at an
// `if` or a `loop`; the next one is planned for that value, or for the shapes of that node's results. Most models have
// one segment.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "mxflow/runtime.h"
#include "runtime/engine/arena_layout.h"
#include "runtime/engine/schedule.h"

namespace mxflow::runtime {

// One kernel call.
struct Step {
  Kernel kernel;
  std::span<const Instruction> instructions;
  std::vector<dfp::ValueId> inputs;
  size_t scratch_offset = 0;
  std::optional<Layer> layer;  // Filled in when first observed.

  const std::vector<dfp::ValueId>& outputs() const { return instructions.back().node->outputs; }
};

struct Segment {
  std::deque<Slot> slots;  // The values that it defines.
  std::vector<Step> steps;
  ArenaLayout arena;  // As the segment leaves it.
  size_t end = 0;     // The first instruction that it does not cover.
  // The next segment depends on the contents of these values, or else on the results of this `if` or `loop`.
  std::vector<dfp::ValueId> awaited;
  const Instruction* control = nullptr;

  bool is_last() const { return awaited.empty() && control == nullptr; }
};

// The slot of each value in the frame at hand, by id. Planning reads earlier segments' entries, and writes its own.
using SlotTable = std::vector<const Slot*>;

struct PlanContext {
  const Schedule& schedule;
  const Block& block;
  int threads;
  SlotTable& table;
};

// The inputs are for the block's arguments.
std::shared_ptr<Segment> plan_first_segment(const PlanContext& context, std::span<const TensorView> inputs);

// `learned` has the values that `previous` awaited, or the results of its `if` or `loop`, which must be copied to
// their places before the new segment runs.
std::shared_ptr<Segment> plan_next_segment(const PlanContext& context, const Segment& previous,
                                           std::span<const TensorView> learned);

// The node with its operands and results as the table has them.
Call call_of(const dfp::Node& node, const SlotTable& table);

}  // namespace mxflow::runtime
