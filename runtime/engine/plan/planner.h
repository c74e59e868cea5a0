// Planning a frame for given input shapes.
#pragma once

#include <memory>

#include "runtime/engine/plan/plan.h"

namespace mxflow::runtime {

// The inputs are for the block's arguments.
std::shared_ptr<Segment> plan_first_segment(const PlanContext& context, std::span<const TensorView> inputs);

// `learned` has the values that `previous` awaited, or the results of its `if` or `loop`, which must be copied to
// their places before the new segment runs.
std::shared_ptr<Segment> plan_next_segment(const PlanContext& context, const Segment& previous,
                                           std::span<const TensorView> learned);

// The node with its operands and results as the table has them.
Call call_of(const dfp::Node& node, const SlotTable& table);

}  // namespace mxflow::runtime
