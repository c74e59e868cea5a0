// Finding the kernels for instructions whose shapes are known.
#include "runtime/engine/plan/kernel_chooser.h"

#include <algorithm>

namespace mxflow::runtime {
namespace {

// These two bound what looking for pipelines adds to planning.
constexpr size_t kMostStages = 24;
constexpr int64_t kLeastPipelinedElements = 1 << 13;

// A light node with no more elements than this in any operand or result takes the host less time than a launch does.
constexpr int64_t kMostHostElements = 256;

// Of a kernel's tables. Larger ones come with tensors so large that making them again adds little.
constexpr uint64_t kMostLightBytes = 16 << 10;

bool is_large(const Shaping& shaping) {
  return shaping.largest_operand > kMostHostElements ||
         std::ranges::any_of(shaping.results,
                             [](const KnownPtr& result) { return result->elements > kMostHostElements; });
}

}  // namespace

bool KernelChooser::needs_kernels(std::span<const Instruction> members) const {
  return std::ranges::all_of(members, [&](const Instruction& member) {
    return member.kind != Instruction::Kind::kAwait && !shapings_[index_of(member)]->is_computed;
  });
}

// Lists the stages that might run as one. The first may be one that joins no pipeline.
template <class MayJoin>
void KernelChooser::look_ahead(std::span<const Instruction> rest, const MayJoin& may_join) {
  spans_.clear();
  uint32_t needed_until = 0;  // Of the results of all instructions so far but the last.
  while (!rest.empty() && spans_.size() < kMostStages && rest[0].kind == Instruction::Kind::kNode) {
    StageSpan stage{rest.first(std::max<size_t>(rest[0].group_size, 1))};
    if (!needs_kernels(stage.members)) break;
    const bool joins = may_join(stage);
    for (const Instruction& member : stage.members) {
      stage.can_end = needed_until <= index_of(member) && member.outputs.size() == 1;
      for (const ValueId id : member.outputs) needed_until = std::max(needed_until, schedule_.life_of(id).last_use);
    }
    if (joins || spans_.empty()) spans_.push_back(stage);
    if (!joins) break;
    rest = rest.subspan(stage.members.size());
  }
}

// Each instruction's shaping, and which of its operands the earlier ones make.
void KernelChooser::write_key(std::span<const StageSpan> stages, bool is_remote) {
  key_.clear();
  const size_t first = index_of(stages[0].members[0]);
  // A coprocessor's kernels may hold what was packed for their node, and the contents of any operand.
  if (is_remote) key_.add(first);
  for (const StageSpan& stage : stages) {
    key_.add(stage.members.size() << 1 | (stages.size() > 1 && stage.can_end ? 1 : 0));
    for (const Instruction& member : stage.members) {
      key_.add(shapings_[index_of(member)]->id);
      for (const ValueId id : member.inputs) {
        if (id == kNoValue) continue;
        if (is_remote) key_.add(values_[id]->id);
        if (index_of(member) == first) continue;
        const uint32_t producer = schedule_.life_of(id).producer;
        const bool is_inner = producer != Life::kNone && producer >= first;
        key_.add(is_inner ? (producer - first + 1) << 32 | (id - block_.instructions[producer].outputs[0]) : 0);
      }
    }
  }
}

std::span<const Stage> KernelChooser::calls_of(std::span<const StageSpan> stages, bool is_remote) {
  size_t used = 0;
  const auto add_fact = [&](const Known& known) {
    if (used == facts_.size()) facts_.emplace_back();
    return &(facts_[used++] = known.fact);
  };
  const size_t first = index_of(stages[0].members[0]);
  if (stages_.size() < stages.size()) stages_.resize(stages.size());
  calls_.clear();
  for (size_t index = 0; index < stages.size(); ++index) {
    stages_[index].can_end = stages[index].can_end;
    stages_[index].calls.resize(stages[index].members.size());
    for (Call& call : stages_[index].calls) {
      const Instruction& member = block_.instructions[first + calls_.size()];
      call.op = &member.op;
      call.packed = member.packed;
      call.inputs.assign(member.inputs.size(), nullptr);
      for (size_t operand = 0; operand < member.inputs.size(); ++operand) {
        const ValueId id = member.inputs[operand];
        if (id == kNoValue) continue;
        const uint32_t producer = schedule_.life_of(id).producer;
        call.inputs[operand] = producer != Life::kNone && producer >= first
                                   ? calls_[producer - first]->outputs[id - block_.instructions[producer].outputs[0]]
                                   : add_fact(is_remote ? *values_[id] : seen_by_kernel(member, operand, *values_[id]));
      }
      call.outputs.clear();
      for (const ValueId id : member.outputs) call.outputs.push_back(add_fact(*values_[id]));
      calls_.push_back(&call);
    }
  }
  return std::span(stages_).first(stages.size());
}

KernelChooser::Answers<Kernel>& KernelChooser::host_answers(std::span<const StageSpan> stages) {
  write_key(stages, false);
  return host_.find(key_, [](uint64_t /*id*/) { return Answers<Kernel>(); });
}

template <class AnyKernel, class Ask>
Chosen<AnyKernel> KernelChooser::answer(std::span<const StageSpan> stages, Answers<AnyKernel>& answers,
                                        const Ask& ask) {
  if (!answers.stages) {
    dfp::LimitScope::check_time();
    const uint64_t charged = dfp::Charge::total_of_thread();
    auto found = with_context([&] { return stages[0].members[0].describe(); }, ask);
    if (found) answers.kernel = std::move(found->kernel);
    answers.stages = found ? found->stages : 0;
    answers.is_heavy = dfp::Charge::total_of_thread() - charged > kMostLightBytes;
    has_heavy_ |= answers.is_heavy;
  }
  Chosen<AnyKernel> chosen{*answers.stages == 0 ? nullptr : &answers.kernel};
  for (const StageSpan& stage : stages.first(*answers.stages)) chosen.instructions += stage.members.size();
  return chosen;
}

Chosen<Kernel> KernelChooser::host_kernel(std::span<const StageSpan> stages, Answers<Kernel>& answers) {
  const auto ask = [&]() -> std::optional<Pipeline> {
    const KernelLibrary& library = schedule_.library();
    if (stages.size() > 1) return library.reshape_pipeline(calls_of(stages, false), threads_);
    std::optional<Kernel> kernel = library.reshape(calls_of(stages, false)[0].calls, threads_);
    return kernel ? std::optional(Pipeline{1, std::move(*kernel)}) : std::nullopt;
  };
  return answer(stages, answers, ask);
}

Chosen<Kernel> KernelChooser::together(std::span<const Instruction> rest) {
  const bool may_pipeline = schedule_.coprocessor() == nullptr;
  const bool reads_much = shapings_[index_of(rest[0])]->largest_operand >= kLeastPipelinedElements;
  if (rest[0].group_size == 0 && !(may_pipeline && reads_much)) return {};
  Answers<Kernel>* of_first = nullptr;
  look_ahead(rest, [&](const StageSpan& stage) {
    Answers<Kernel>& answers = host_answers({&stage, 1});
    if (of_first == nullptr) of_first = &answers;
    if (!answers.joins)
      answers.joins = may_pipeline && schedule_.library().may_pipeline(calls_of({&stage, 1}, false)[0]);
    return *answers.joins;
  });
  const Chosen<Kernel> pipeline = spans_.size() > 1 ? host_kernel(spans_, host_answers(spans_)) : Chosen<Kernel>();
  if (pipeline.kernel != nullptr || of_first == nullptr || spans_[0].members.size() == 1) return pipeline;
  return host_kernel({spans_.data(), 1}, *of_first);
}

const Kernel& KernelChooser::alone(std::span<const Instruction> rest) {
  const StageSpan stage{rest.first(1)};
  const Kernel* kernel = host_kernel({&stage, 1}, host_answers({&stage, 1})).kernel;
  if (kernel == nullptr) fail(ErrorKind::kInternal, "the device has no kernel for {}", rest[0].describe());
  return *kernel;
}

Chosen<RemoteKernel> KernelChooser::remote_kernel(std::span<const Instruction> members, bool must_go) {
  if (!needs_kernels(members) || !(must_go || is_large(*shapings_[index_of(members.back())]))) return {};
  struct Found {
    size_t stages;
    RemoteKernel kernel;
  };
  const std::array stages{StageSpan{members}};
  write_key(stages, true);
  return answer(stages, remote_.find(key_, [](uint64_t /*id*/) { return Answers<RemoteKernel>(); }), [&] {
    std::optional<RemoteKernel> kernel = schedule_.coprocessor()->reshape(calls_of(stages, true)[0].calls);
    return kernel ? std::optional(Found{1, std::move(*kernel)}) : std::nullopt;
  });
}

Chosen<RemoteKernel> KernelChooser::on_coprocessor(std::span<const Instruction> rest, bool must_go) {
  const Chosen<RemoteKernel> chosen = remote_kernel(rest.first(std::max<size_t>(rest[0].group_size, 1)), must_go);
  return chosen.kernel != nullptr || rest[0].group_size == 0 ? chosen : remote_kernel(rest.first(1), must_go);
}

void KernelChooser::drop_unused() {
  host_.drop_unused();
  remote_.drop_unused();
}

void KernelChooser::drop_heavy() {
  if (!std::exchange(has_heavy_, false)) return;
  const auto is_heavy = [](const auto& answers) { return answers.is_heavy; };
  host_.drop_if(is_heavy);
  remote_.drop_if(is_heavy);
}

}  // namespace mxflow::runtime
