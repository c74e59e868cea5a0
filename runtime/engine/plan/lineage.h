// What a model does with an input on its way to the output that replaces it in the next frame.
#pragma once

#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime {

struct Lineage {
  enum class Kind : uint8_t {
    kReplaced,
    kAppended,  // The output is the input with more steps at its end.
    kContext,   // Once it is set, frames leave it as it is.
  };

  Kind kind = Kind::kReplaced;
  std::optional<int64_t> steps_axis;
  bool is_axis_assumed = false;  // From the name alone, for an input that is replaced.
  // The shape of an empty constant that a branch gives to say that the input stays.
  std::optional<dfp::Ints> placeholder;
  // The input and its captures, where they are a block's result for the output.
  std::vector<ValueId> handed_through;

  // Unless these are empty, nothing else reads the elements of the input or the output, so both may have spare room.
  std::vector<const Instruction*> appends;  // At most one of them runs in a frame.
  std::vector<const Instruction*> readers;  // Of their results.
};

class LineageFinder {
 public:
  explicit LineageFinder(const Schedule& schedule);

  Lineage find(size_t input, size_t output) const;

 private:
  // An operand of an instruction or, without one, a result of the value's block.
  struct Use {
    const Instruction* instruction;
    size_t index;
  };
  struct Path;
  struct Search;

  void list_uses(const Block& block);
  std::vector<Use> uses_of_elements(ValueId id) const;
  std::vector<std::pair<size_t, Path>> follow(ValueId id, const Path& path, Search& search) const;
  static std::optional<Path> extend(Path path, const Use& use, Search& search);
  bool has_other_branch(ValueId input, const Search& search) const;
  void find_placeholder(const Block& block, size_t result, Lineage& lineage) const;
  bool may_have_room(const Block& block, ValueId past, size_t result, Lineage& lineage) const;
  // Only what `append` makes may have any, and they must run on its side.
  bool has_only_readers(ValueId present, const Instruction* append, Lineage& lineage) const;

  const Schedule& schedule_;
  std::vector<std::vector<Use>> uses_;  // By value.
  std::vector<bool> is_grouped_;        // By value: whether a fused group makes it.
};

}  // namespace mxflow::runtime
