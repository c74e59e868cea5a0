// Adding slots and steps to a segment, with the places and the transfers that they need.
#pragma once

#include "runtime/engine/plan/plan.h"

namespace mxflow::runtime {

class SegmentBuilder {
 public:
  SegmentBuilder(const PlanContext& context, Segment& segment)
      : schedule_(context.schedule), table_(context.table), segment_(segment) {}

  // Throws if the program states another type.
  void define(dfp::ValueId id, dfp::Fact fact, Place place = {}, RemotePlace remote = {});
  void define_input(dfp::ValueId id, const TensorView& tensor, size_t port);
  // The value lies within `source`. Only one that is in the host's arena alone can have an offset.
  void alias(dfp::ValueId id, dfp::Fact fact, dfp::ValueId source, size_t offset = 0);
  Place allocate(dfp::ValueId id, const dfp::TensorType& type);
  void release(std::span<const dfp::ValueId> ids);

  bool is_remote_only(dfp::ValueId id) const;
  // Downloads those of the values that need it. The transfers take the ids from `first_id` on.
  void fetch(std::span<const dfp::ValueId> ids, size_t first_id);
  void fetch_operand(const Instruction& instruction, size_t index);

  // The results of the last instruction must have the last slots, which get their places here.
  void add_step(Kernel kernel, std::span<const Instruction> instructions);
  void add_step(RemoteKernel kernel, std::span<const Instruction> instructions);

 private:
  RemotePlace allocate_remote(const dfp::TensorType& type);
  RemotePlace send(dfp::ValueId id, size_t transfer_id);
  Step& start_step(std::span<const Instruction> instructions);

  const Schedule& schedule_;
  SlotTable& table_;
  Segment& segment_;
};

}  // namespace mxflow::runtime
