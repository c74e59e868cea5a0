// Squeeze-and-excite within a bottleneck.
#include "runtime/devices/cpu/bottleneck/gate.h"

namespace mxflow::runtime::cpu {

Gate::Gate(const Call& mean, const Division& division, const Target& target, Kernel& kernel)
    : kernels_(target.kernels),
      add_(kernels_.find_binary(dfp::BinaryFunction::kAdd)),
      multiply_(kernels_.find_binary(dfp::BinaryFunction::kMultiply)),
      batch_(mean.output().dim(0).number()),
      bands_(division.bands),
      channels_(mean.output().dim(-1).number()),
      share_(static_cast<float>(batch_ * channels_) / static_cast<float>(mean.input(0).element_count())),
      block_sums_(kernel, division.width, target.threads),
      band_sums_(kernel, batch_ * bands_ * channels_, 1),
      means_(kernel, batch_ * channels_, 1) {}

std::optional<Gate> Gate::of(std::span<const Stage> stages, const Division& division, const StageKernels& device,
                             const Target& target, Kernel& kernel) {
  Gate gate(stages[0].calls[0], division, target, kernel);
  size_t most_inputs = 0;
  for (size_t index = 1; index + 1 < stages.size(); ++index) {
    const std::span<const Call> calls = stages[index].calls;
    Target own = device.target_for(calls[0]);
    own.threads = target.threads;
    std::optional<Kernel> layer = device.make(calls, own);
    if (!layer) return std::nullopt;
    most_inputs = std::max(most_inputs, count_inputs(calls));
    gate.layers_.push_back({std::move(*layer), count_inputs(stages.first(index)), count_inputs(calls),
                            ThreadScratch<float>(kernel, calls.back().output().element_count(), 1)});
  }
  gate.inputs_.emplace(kernel, most_inputs, 1);
  return gate;
}

void Gate::reserve_last(Kernel& kernel) {
  scratch_offset_ = kernel.scratch_bytes;
  thread_offset_ = kernel.thread_bytes;
  for (const Layer& layer : layers_) {
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, scratch_offset_ + layer.kernel.scratch_bytes);
    kernel.thread_bytes = std::max(kernel.thread_bytes, thread_offset_ + layer.kernel.thread_bytes);
  }
}

void Gate::add(const Buffers& buffers, const Block& block, int64_t band, int64_t channel, bool is_first,
               int thread) const {
  float* total = band_sums_.in(buffers, 0) + band * channels_ + channel;
  float* sums = is_first ? total : block_sums_.in(buffers, thread);
  kernels_.reduce(dfp::ReduceFunction::kSum, block.data, block.rows, block.row_stride, block.columns, sums);
  if (!is_first) add_({total}, {sums}, {total, 0, 1, block.columns});
}

void Gate::run(const Buffers& buffers) const {
  float* means = means_.in(buffers, 0);
  for (int64_t item = 0; item < batch_; ++item) {
    kernels_.reduce(dfp::ReduceFunction::kSum, band_sums_.in(buffers, 0) + item * bands_ * channels_, bands_, channels_,
                    channels_, means + item * channels_);
  }
  multiply_({means}, {&share_, 0, 0}, {means, 0, 1, batch_ * channels_});

  const void* previous = means;
  for (const Layer& layer : layers_) {
    const std::span<const void*> inputs(inputs_->in(buffers, 0), layer.inputs);
    std::ranges::copy(buffers.inputs.subspan(layer.first_input, layer.inputs), inputs.begin());
    inputs[0] = previous;
    void* result = layer.result.in(buffers, 0);
    layer.kernel.run({.inputs = inputs,
                      .outputs = {&result, 1},
                      .scratch = buffers.scratch + scratch_offset_,
                      .pool = buffers.pool,
                      .thread_scratch = buffers.thread_scratch + thread_offset_,
                      .thread_stride = buffers.thread_stride});
    previous = result;
  }
}

void Gate::apply(const Buffers& buffers, const Matrix& pixels, int64_t item, int64_t channel,
                 const Block& result) const {
  const float* gate = (layers_.empty() ? means_ : layers_.back().result).in(buffers, 0);
  multiply_(pixels, {gate + item * channels_ + channel, 0}, result);
}

}  // namespace mxflow::runtime::cpu
