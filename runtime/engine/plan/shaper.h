// Working out the shapes of an instruction's results, and their contents where those need no frame.
#pragma once

#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime {

// What a stream knows of each value in the frame at hand, by id.
using KnownValues = std::vector<const Known*>;

// Whether its results are computed while planning, if they are small and its operands' contents are known.
bool may_be_planned(const dfp::Op& op);

// What instructions of one form come to, for operands that are alike.
struct Shaping {
  uint64_t id = 0;
  std::vector<KnownPtr> results;
  bool is_computed = false;        // The results have their contents, so nothing runs.
  int64_t largest_operand = 0;     // In elements.
  std::optional<dfp::Ints> parts;  // Where each result starts in operand 0, in bytes, if each is a run of it.
};

class Shaper {
 public:
  Shaper(const Schedule& schedule, KnownValues& values) : schedule_(schedule), values_(values) {}

  // For a node or a view. It also notes the results in the values.
  const Shaping& shape(const Instruction& instruction);
  // What is known of a value that comes from outside the plan.
  KnownPtr learn(ValueId id, const TensorView& tensor, bool with_contents);

  // A Shaping lives until the second call after its last use.
  void drop_unused();
  size_t size() const { return shapings_.size(); }

 private:
  Shaping work_out(const Instruction& instruction, bool knows_all, uint64_t id);
  std::vector<dfp::TensorPtr> compute(const Instruction& instruction, const dfp::Types& types, bool knows_all) const;

  const Schedule& schedule_;
  KnownValues& values_;
  KnownTable knowns_{KnownTable::Owner::kStream};
  Memo<Shaping> shapings_;
  MemoKey key_;
  std::vector<const dfp::Fact*> operands_;
};

// What a kernel on the host is told of an operand.
inline const Known& seen_by_kernel(const Instruction& instruction, size_t operand, const Known& known) {
  return instruction.op.signature().is_shape_operand(operand) ? known : known.as_data();
}

}  // namespace mxflow::runtime
