// LSTM and GRU layers with the usual activations: a matrix product and a vector kernel for each step.
#include <algorithm>

#include "dfp-format/core/ops/recurrent.h"
#include "runtime/devices/cpu/ops/operators.h"

namespace mxflow::runtime::cpu {
namespace {

using enum dfp::Recurrence::Operand;

bool is_usual(const dfp::Recurrence& op) {
  using enum dfp::ActivationFunction;
  return (op.cell == dfp::Cell::kLstm || op.cell == dfp::Cell::kGruResetAfter) && op.clip == kInfinity &&
         op.gate.function == kSigmoid && op.candidate.function == kTanh &&
         (!op.is_lstm() || op.output.function == kTanh);
}

class RecurrenceKernel {
 public:
  RecurrenceKernel(const Call& call, const Target& target, Kernel& kernel)
      : kernels_(target.kernels),
        op_(*call.op->as<dfp::Recurrence>()),
        steps_(call.output().dim(0).number()),
        batch_(call.output().dim(1).number()),
        hidden_(call.output().dim(2).number()),
        width_(op_.gates() * hidden_),
        layout_({hidden_, 1, width_}, kernels_),
        weights_(target.weights->panels()),
        rows_(kernel, batch_, 1),
        products_(kernel, batch_ * width_, 1),
        // A row or two cannot keep the multiply-adds busy, and a vector of weights then takes a cycle to load.
        panels_(layout_.panels(),
                static_cast<double>(layout_.floats() * std::max<int64_t>(batch_, 2)) / (2.0 * kernels_.lanes),
                target.threads) {}

  void operator()(const Buffers& buffers) const {
    const auto* lengths = buffers.input<int32_t>(kLengths);
    const auto length_of = [&](int64_t item) { return lengths != nullptr ? lengths[item] : steps_; };
    // Neighbours of one length share their matrix products.
    for (Range items; items.begin < batch_; items.begin = items.end) {
      const int64_t length = length_of(items.begin);
      if (length < 0 || length > steps_) {
        invalid("a sequence length of {} is out of range for {} steps", length, steps_);
      }
      while (items.end < batch_ && length_of(items.end) == length) ++items.end;
      run(buffers, items, length);
    }
  }

 private:
  // The last state and memory are worked out in their outputs.
  float* start(const Buffers& buffers, size_t operand, size_t output, Range items, int64_t length) const {
    float* values = buffers.output<float>(output) + items.begin * hidden_;
    const float* given = length > 0 ? buffers.input<float>(operand) : nullptr;
    if (given != nullptr) {
      std::copy_n(given + items.begin * hidden_, items.size() * hidden_, values);
    } else {
      std::fill_n(values, items.size() * hidden_, 0.0F);
    }
    return values;
  }

  void run(const Buffers& buffers, Range items, int64_t length) const {
    float* last = start(buffers, kState, 1, items, length);
    float* memory = op_.is_lstm() ? start(buffers, kMemory, 2, items, length) : nullptr;
    const float* previous = last;
    const float* products = products_.in(buffers, 0);
    for (int64_t step = 0; step < length; ++step) {
      dfp::count_work(items.size() * hidden_ * width_);
      const int64_t place = (op_.reverse ? length - 1 - step : step) * batch_ + items.begin;
      const float* inputs = buffers.input<float>(kInput) + place * width_;
      float* state = buffers.output<float>() + place * hidden_;
      multiply(buffers, previous, items.size(), op_.is_lstm() ? inputs : nullptr);
      for (int64_t i = 0; i < items.size(); ++i) {
        if (op_.is_lstm()) {
          kernels_.lstm_cell(products + i * width_, buffers.input<float>(kPeepholes), hidden_, memory + i * hidden_,
                             state + i * hidden_);
        } else {
          kernels_.gru_cell(inputs + i * width_, products + i * width_, buffers.input<float>(kBias),
                            previous + i * hidden_, hidden_, state + i * hidden_);
        }
      }
      previous = state;
    }
    if (length > 0) std::copy_n(previous, items.size() * hidden_, last);
    for (int64_t step = length; step < steps_; ++step) {
      std::fill_n(buffers.output<float>() + (step * batch_ + items.begin) * hidden_, items.size() * hidden_, 0.0F);
    }
  }

  // products = states @ R, added to `start` unless that is null.
  void multiply(const Buffers& buffers, const float* states, int64_t count, const float* start) const {
    const float** rows = rows_.in(buffers, 0);
    for (int64_t i = 0; i < count; ++i) rows[i] = states + i * hidden_;
    panels_.run(buffers, [&](Range panels, int) {
      for (int64_t index = panels.begin; index < panels.end; ++index) {
        const PanelLayout::Panel panel = layout_.panel(index);
        kernels_.gemm({.rows = count,
                       .columns = panel.columns,
                       .depth = hidden_,
                       .inputs = rows,
                       .weights = weights_ + panel.offset,
                       .output = products_.in(buffers, 0) + panel.column,
                       .output_stride = width_,
                       .start = start != nullptr ? start + panel.column : nullptr,
                       .start_stride = width_});
      }
    });
  }

  const Kernels& kernels_;
  dfp::Recurrence op_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t width_;
  PanelLayout layout_;
  const float* weights_;
  ThreadScratch<const float*> rows_;
  ThreadScratch<float> products_;
  Tasks panels_;
};

}  // namespace

std::optional<WeightShape> recurrence_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                   const Kernels& /*kernels*/) {
  if (!is_usual(*op.as<dfp::Recurrence>()) || weights.element != ElementType::kFloat32 ||
      weights.element_count() == 0) {
    return std::nullopt;
  }
  return WeightShape{weights.dim(0).number(), 1, weights.dim(1).number()};
}

std::optional<Kernel> make_recurrence(const Call& call, const Target& target) {
  if (target.weights == nullptr) return std::nullopt;
  Kernel kernel{.name = call.op->as<dfp::Recurrence>()->is_lstm() ? "lstm" : "gru"};
  kernel.run = RecurrenceKernel(call, target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
