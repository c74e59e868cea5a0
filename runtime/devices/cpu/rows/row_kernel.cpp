// The kernel that runs a pipeline's stages a few rows at a time.
#include "runtime/devices/cpu/rows/row_kernel.h"

#include <cstring>
#include <map>

namespace mxflow::runtime::cpu {
namespace {

class PipelineKernel {
 public:
  // Where a slab's operand or result lies: in the pipeline's own buffers, or in one of its inputs, or in its output.
  struct Address {
    enum class Kind { kBuffer, kInput, kOutput } kind;
    size_t index;         // Of the value, or the input.
    int64_t offset;       // In floats.
    int64_t item_stride;  // From one item of the batch to the next.
  };

  struct Action {
    size_t kernel;
    std::vector<RowSchedule::Slide> slides;  // In floats.
    std::vector<Address> addresses;
    size_t inputs;  // How many of those are.
  };

  std::vector<Kernel> kernels;
  std::vector<std::vector<Action>> parts;
  int64_t batch = 1;

  // Reserves the scratch memory, and hands this object over.
  Kernel finish(std::span<const int64_t> buffer_floats, int threads) && {
    Kernel kernel;
    for (const int64_t floats : buffer_floats) buffers_.emplace_back(kernel, floats, threads);
    size_t bytes = 0;
    for (const Kernel& slab : kernels) bytes = std::max(bytes, slab.scratch_bytes);
    size_t pointers = 0;
    for (const std::vector<Action>& part : parts) {
      for (const Action& action : part) pointers = std::max(pointers, action.addresses.size());
    }
    scratch_.emplace(kernel, bytes, threads);
    pointers_.emplace(kernel, pointers, threads);
    kernel.run = std::move(*this);
    return kernel;
  }

  void operator()(const Buffers& buffers) const {
    buffers.pool->for_each(batch * std::ssize(parts), [&](int64_t task, int thread) {
      for (const Action& action : parts[task % parts.size()]) run(buffers, action, task / std::ssize(parts), thread);
    });
  }

 private:
  void run(const Buffers& buffers, const Action& action, int64_t item, int thread) const {
    dfp::LimitScope::check_time();
    for (const RowSchedule::Slide& slide : action.slides) {
      float* buffer = buffers_[slide.value].in(buffers, thread);
      std::memmove(buffer, buffer + slide.from, slide.count * sizeof(float));
    }
    const std::span<void*> pointers(pointers_->in(buffers, thread), action.addresses.size());
    for (size_t index = 0; index < pointers.size(); ++index) {
      const Address& address = action.addresses[index];
      float* first = address.kind == Address::Kind::kBuffer  ? buffers_[address.index].in(buffers, thread)
                     : address.kind == Address::Kind::kInput ? const_cast<float*>(buffers.input<float>(address.index))
                                                             : buffers.output<float>();
      pointers[index] = first + address.offset + item * address.item_stride;
    }
    // A kernel made for one thread hands the pool no job.
    kernels[action.kernel].run({{pointers.data(), action.inputs},
                                pointers.subspan(action.inputs),
                                scratch_->in(buffers, thread),
                                buffers.pool});
  }

  std::vector<ThreadScratch<float>> buffers_;
  std::optional<ThreadScratch<std::byte>> scratch_;
  std::optional<ThreadScratch<void*>> pointers_;
};

std::vector<PipelineKernel::Address> addresses_of(const RowGraph& graph, size_t stages,
                                                  const RowSchedule::Action& action) {
  using Kind = PipelineKernel::Address::Kind;
  const RowGraph::Node& node = graph.nodes[action.stage];
  size_t input = 0;
  for (size_t stage = 0; stage < action.stage; ++stage) input += graph.nodes[stage].inputs.size();
  std::vector<PipelineKernel::Address> addresses;
  addresses.reserve(action.bases.size());
  const auto add = [&](Kind kind, size_t index, const dfp::TensorType& type, int64_t row) {
    const int64_t floats = row_floats(type);
    addresses.push_back({kind, index, (row - action.bases[addresses.size()]) * floats,
                         kind == Kind::kBuffer ? 0 : type.dim(1).number() * floats});
  };
  for (size_t index = 0; index < node.inputs.size(); ++index, ++input) {
    const RowStage::Operand& operand = node.stage.operands()[index];
    const int value = node.inputs[index];
    if (operand.has_rows) {
      add(value >= 0 ? Kind::kBuffer : Kind::kInput, value >= 0 ? value : input, operand.fact->type,
          node.stage.rows_read(index, action.rows).begin);
    } else {
      addresses.push_back({Kind::kInput, input});
    }
  }
  for (size_t index = 0; index < node.stage.results().size(); ++index) {
    add(action.stage + 1 == stages ? Kind::kOutput : Kind::kBuffer, node.first_output + index,
        node.stage.results()[index]->type, action.rows.begin);
  }
  return addresses;
}

}  // namespace

std::optional<Kernel> make_row_kernel(const RowGraph& graph, const RowPlan& plan, std::span<const Target> targets,
                                      const StageKernels& device, int threads) {
  const RowGraph::Node& last = graph.nodes[plan.stages - 1];
  PipelineKernel pipeline;
  pipeline.batch = last.batch();
  std::vector<int64_t> capacities(last.first_output);
  std::map<std::pair<size_t, std::array<int64_t, 3>>, size_t> made;
  for (int64_t part = 0; part < plan.parts; ++part) {
    const Range granules = part_of(divide_up(last.rows(), last.granule), plan.parts, part);
    const Range rows{granules.begin * last.granule, std::min(granules.end * last.granule, last.rows())};
    std::vector<PipelineKernel::Action>& actions = pipeline.parts.emplace_back();
    for (RowSchedule::Action& action : RowSchedule(graph, plan.stages, rows, plan.step, capacities).actions) {
      const RowStage& stage = graph.nodes[action.stage].stage;
      const auto [entry, is_new] =
          made.try_emplace({action.stage, stage.slab_key(action.rows)}, pipeline.kernels.size());
      if (is_new) {
        // A slab that reads nothing but padding is not worth a kernel.
        if (stage.rows_read(0, action.rows).size() <= 0) return std::nullopt;
        Slab slab;
        stage.cut(action.rows, slab);
        std::optional<Kernel> kernel = device.make(slab.calls, targets[action.stage]);
        if (!kernel) return std::nullopt;
        pipeline.kernels.push_back(std::move(*kernel));
      }
      for (RowSchedule::Slide& slide : action.slides) {
        const int64_t floats = row_floats(graph.values[slide.value].fact->type);
        slide = {slide.value, slide.from * floats, slide.count * floats};
      }
      actions.push_back(
          {entry->second, std::move(action.slides), addresses_of(graph, plan.stages, action), stage.operands().size()});
    }
  }
  for (size_t value = 0; value < capacities.size(); ++value) {
    capacities[value] *= row_floats(graph.values[value].fact->type);
  }
  return std::move(pipeline).finish(capacities, threads);
}

}  // namespace mxflow::runtime::cpu
