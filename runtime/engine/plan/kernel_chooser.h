// Finding the kernels for instructions whose shapes are known. The device is asked once for all that are alike.
#pragma once

#include <deque>

#include "runtime/engine/plan/shaper.h"

namespace mxflow::runtime {

// A kernel for some instructions that follow each other.
template <class AnyKernel>
struct Chosen {
  const AnyKernel* kernel = nullptr;  // Null if there is none.
  size_t instructions = 0;
};

class KernelChooser {
 public:
  // `shapings` is by instruction of the block.
  KernelChooser(const Schedule& schedule, const Block& block, int threads, const KnownValues& values,
                const std::vector<const Shaping*>& shapings)
      : schedule_(schedule), block_(block), threads_(threads), values_(values), shapings_(shapings) {}

  // These take the instructions that have been shaped, from one that is a node and has not been computed.
  // For its group, or for a pipeline that starts there.
  Chosen<Kernel> together(std::span<const Instruction> rest);
  const Kernel& alone(std::span<const Instruction> rest);
  // Unless it must go there, only if it is large enough.
  Chosen<RemoteKernel> on_coprocessor(std::span<const Instruction> rest, bool must_go);

  // A kernel lives until the second call after it was last chosen.
  void drop_unused();
  // Drops those with large tables at once, which would crowd out the tensors if they were kept for many shapes.
  void drop_heavy();

 private:
  struct StageSpan {
    std::span<const Instruction> members;
    bool can_end = false;
  };

  // The device's answers for some instructions, each asked for when it is first needed.
  template <class AnyKernel>
  struct Answers {
    std::optional<bool> joins;
    std::optional<size_t> stages;  // That the kernel covers; 0 if the device declined.
    AnyKernel kernel;
    bool is_heavy = false;
  };

  size_t index_of(const Instruction& instruction) const { return &instruction - block_.instructions.data(); }
  bool needs_kernels(std::span<const Instruction> members) const;
  template <class MayJoin>
  void look_ahead(std::span<const Instruction> rest, const MayJoin& may_join);
  void write_key(std::span<const StageSpan> stages, bool is_remote);
  Answers<Kernel>& host_answers(std::span<const StageSpan> stages);
  template <class AnyKernel, class Ask>
  Chosen<AnyKernel> answer(std::span<const StageSpan> stages, Answers<AnyKernel>& answers, const Ask& ask);
  Chosen<Kernel> host_kernel(std::span<const StageSpan> stages, Answers<Kernel>& answers);
  Chosen<RemoteKernel> remote_kernel(std::span<const Instruction> members, bool must_go);
  // They are valid until the next call.
  std::span<const Stage> calls_of(std::span<const StageSpan> stages, bool is_remote);

  const Schedule& schedule_;
  const Block& block_;
  int threads_;
  const KnownValues& values_;
  const std::vector<const Shaping*>& shapings_;
  Memo<Answers<Kernel>> host_;
  Memo<Answers<RemoteKernel>> remote_;
  bool has_heavy_ = false;

  // Kept only for their capacity.
  MemoKey key_;
  std::vector<StageSpan> spans_;
  std::vector<Stage> stages_;
  std::deque<dfp::Fact> facts_;
  std::vector<const Call*> calls_;
};

}  // namespace mxflow::runtime
