// The one plan that a stream keeps for a block, which follows the shapes from frame to frame.
#pragma once

#include <deque>

#include "runtime/engine/plan/kernel_chooser.h"
#include "runtime/engine/plan/placer.h"

namespace mxflow::runtime {

// What the plans of one stream's blocks share, by value id.
struct ValueTables {
  explicit ValueTables(const Schedule& schedule);

  KnownValues known;
  Slots slots;
};

// A segment stays as it is while it is given the same as before, and then nothing is allocated. Otherwise the plan is
// walked again. Shapes are worked out and kernels reshaped only for the nodes that the change reaches, and once for all
// of those that are alike.
class Plan {
 public:
  Plan(const Schedule& schedule, const Block& block, int threads, ValueTables& tables);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // The first segment, for the block's arguments.
  Segment& start(std::span<const TensorView> inputs, const Sides& sides);
  // The one after the last that was asked for, given the inputs of an await, or the results of an `if` or a `loop`.
  Segment& follow(std::span<const TensorView> learned);

  // Of the frame at hand so far.
  const Segment& segment(size_t index) const { return segments_[index]; }
  size_t segment_count() const { return current_ + 1; }
  // How many shapings it keeps.
  size_t remembered() const { return shaper_.size(); }

 private:
  Segment& enter(size_t index, std::span<const TensorView> tensors);
  std::span<const ValueId> given_values(size_t index) const;
  void check_symbols(std::span<const TensorView> inputs);
  void walk(size_t index);
  size_t shape_from(size_t begin);
  size_t place(std::span<const Instruction> rest);
  size_t place_on_coprocessor(std::span<const Instruction> rest);

  const Schedule& schedule_;
  const Block& block_;
  KnownValues& values_;
  Sides sides_;
  std::vector<const Shaping*> shapings_;  // By instruction.
  Shaper shaper_;
  KernelChooser chooser_;
  Placer placer_;

  std::deque<Segment> segments_;
  size_t valid_ = 0;  // The segments of the last walk. The placer stands at the end of them.
  size_t current_ = 0;
  size_t walks_ = 0;
  std::vector<std::optional<int64_t>> symbol_sizes_;  // Kept only for its capacity.
};

}  // namespace mxflow::runtime
