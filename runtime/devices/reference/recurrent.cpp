// Reference kernels of the operators that carry a state along a sequence.
#include "dfp-format/core/ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "runtime/devices/reference/add_product.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

using dfp::Cell;

// Gives `count` elements of an operand, or zeros if it is absent.
void load_or_clear(const Access<double>& access, const void* operand, int64_t first, int64_t count, double* values) {
  if (operand != nullptr) {
    access.load(operand, first, count, values);
  } else {
    std::fill_n(values, count, 0.0);
  }
}

double activate(const dfp::Activation& activation, double x) {
  using enum dfp::ActivationFunction;
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  // clang-format off
  switch (activation.function) {
    case kSigmoid: return 1 / (1 + std::exp(-x));
    case kTanh: return std::tanh(x);
    case kRelu: return x < 0 ? 0 : x;
    case kAffine: return alpha * x + beta;
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kThresholdedRelu: return x < alpha ? 0 : x;
    case kScaledTanh: return alpha * std::tanh(beta * x);
    case kHardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case kSoftsign: return std::isinf(x) ? std::copysign(1.0, x) : x / (1 + std::abs(x));
    case kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  // clang-format on
  fail(ErrorKind::kInternal, "activation {} does not exist", static_cast<int>(activation.function));
}

// One sequence's arrays. A step reads a row of x from `row`, uses that up, and updates `h` and `c`.
struct Sequence {
  const dfp::Recurrence* op;
  int64_t hidden;
  double* weights;
  double* peepholes;  // Null if absent, since 0 times an infinite memory would be NaN.
  double* row;
  double* h;
  double* c;
  double* term;  // For a GRU. With kGruResetAfter it holds the bias when a step starts.

  void step() const {
    if (op->cell == Cell::kSimple) {
      step_simple();
    } else if (op->is_lstm()) {
      step_lstm();
    } else {
      step_gru();
    }
  }

 private:
  double gate(double x) const { return activate(op->gate, std::clamp<double>(x, -op->clip, op->clip)); }
  double candidate(double x) const { return activate(op->candidate, std::clamp<double>(x, -op->clip, op->clip)); }

  // sums += state @ the weights of `count` gates from `first` on.
  void add_gates(const double* state, int64_t first, int64_t count, double* sums) const {
    add_product(state, weights + first * hidden, hidden, count * hidden, op->gates() * hidden, sums);
  }

  void step_simple() const {
    add_gates(h, 0, 1, row);
    for (int64_t j = 0; j < hidden; ++j) h[j] = candidate(row[j]);
  }

  void step_gru() const {
    add_gates(h, 0, 2, row);
    for (int64_t j = 0; j < 2 * hidden; ++j) row[j] = gate(row[j]);
    const double* z = row;
    const double* r = row + hidden;
    double* n = row + 2 * hidden;
    if (op->cell == Cell::kGruResetAfter) {
      add_gates(h, 2, 1, term);
      for (int64_t j = 0; j < hidden; ++j) n[j] += r[j] * term[j];
    } else {
      for (int64_t j = 0; j < hidden; ++j) term[j] = r[j] * h[j];
      add_gates(term, 2, 1, n);
    }
    for (int64_t j = 0; j < hidden; ++j) h[j] = (1 - z[j]) * candidate(n[j]) + z[j] * h[j];
  }

  void step_lstm() const {
    add_gates(h, 0, 4, row);
    for (int64_t j = 0; j < hidden; ++j) {
      const auto open = [&](int64_t which) {
        const int64_t at = which * hidden + j;
        return gate(peepholes != nullptr ? row[at] + peepholes[at] * c[j] : row[at]);
      };
      const double i = open(0);
      const double f = op->cell == Cell::kLstmCoupled ? 1 - i : open(2);
      c[j] = f * c[j] + i * candidate(row[3 * hidden + j]);
      h[j] = open(1) * activate(op->output, c[j]);
    }
  }
};

Kernel recurrence(const Call& call) {
  using enum dfp::Recurrence::Operand;
  const auto& op = *call.op->as<dfp::Recurrence>();
  const Access<double> access(call.output().element);
  const int64_t steps = call.output().dim(0).number();
  const int64_t batch = call.output().dim(1).number();
  const int64_t hidden = call.output().dim(2).number();
  const int64_t width = op.gates() * hidden;
  const bool has_peepholes = call.has(kPeepholes);

  Kernel kernel;
  const ScratchArray<double> weight_array(kernel, hidden * width);
  const ScratchArray<double> peephole_array(kernel, 3 * hidden);
  const ScratchArray<double> row_array(kernel, width);
  const ScratchArray<double> h_array(kernel, hidden);
  const ScratchArray<double> c_array(kernel, hidden);
  const ScratchArray<double> term_array(kernel, hidden);
  kernel.run = [=](const Buffers& buffers) {
    const Sequence sequence{.op = &op,
                            .hidden = hidden,
                            .weights = weight_array.in(buffers),
                            .peepholes = has_peepholes ? peephole_array.in(buffers) : nullptr,
                            .row = row_array.in(buffers),
                            .h = h_array.in(buffers),
                            .c = c_array.in(buffers),
                            .term = term_array.in(buffers)};
    access.load(buffers.inputs[kWeights], 0, hidden * width, sequence.weights);
    if (has_peepholes) access.load(buffers.inputs[kPeepholes], 0, 3 * hidden, sequence.peepholes);
    const auto* lengths = buffers.input<int32_t>(kLengths);
    for (int64_t item = 0; item < batch; ++item) {
      const int64_t length = lengths != nullptr ? lengths[item] : steps;
      if (length < 0 || length > steps) invalid("a sequence length of {} is out of range for {} steps", length, steps);
      load_or_clear(access, length > 0 ? buffers.input<void>(kState) : nullptr, item * hidden, hidden, sequence.h);
      load_or_clear(access, length > 0 ? buffers.input<void>(kMemory) : nullptr, item * hidden, hidden, sequence.c);
      for (int64_t step = 0; step < length; ++step) {
        const int64_t place = (op.reverse ? length - 1 - step : step) * batch + item;
        access.load(buffers.inputs[kInput], place * width, width, sequence.row);
        load_or_clear(access, buffers.input<void>(kBias), 0, hidden, sequence.term);
        sequence.step();
        access.store(buffers.outputs[0], place * hidden, hidden, sequence.h);
      }
      access.store(buffers.outputs[1], item * hidden, hidden, sequence.h);
      if (op.is_lstm()) access.store(buffers.outputs[2], item * hidden, hidden, sequence.c);
      std::fill_n(sequence.row, hidden, 0.0);
      for (int64_t step = length; step < steps; ++step) {
        access.store(buffers.outputs[0], (step * batch + item) * hidden, hidden, sequence.row);
      }
    }
  };
  return kernel;
}

Kernel linear_attention(const Call& call) {
  using enum dfp::LinearAttention::Operand;
  const Access<double> access(call.output().element);
  const dfp::Ints sizes = call.input(kQueries).sizes();
  const int64_t batch = sizes[0];
  const int64_t steps = sizes[1];
  const int64_t heads = sizes[2];
  const int64_t group = sizes[3];
  const int64_t m = sizes[4];
  const int64_t n = call.output().dim(-1).number();
  const int64_t factors = call.has(kDecay) ? call.input(kDecay).dim(-1).number() : 0;
  const bool has_rate = call.has(kRate);

  Kernel kernel;
  const ScratchArray<double> state_array(kernel, m * n);
  const ScratchArray<double> row_array(kernel, m);
  const ScratchArray<double> value_array(kernel, n);
  const ScratchArray<double> sum_array(kernel, n);
  kernel.run = [=](const Buffers& buffers) {
    double* state = state_array.in(buffers);
    double* row = row_array.in(buffers);
    double* value = value_array.in(buffers);
    double* sums = sum_array.in(buffers);
    const auto multiply_row_by_state = [&] {
      std::fill_n(sums, n, 0.0);
      add_product(row, state, m, n, n, sums);
    };
    const auto run_step = [&](int64_t place) {
      if (factors > 0) {
        access.load(buffers.inputs[kDecay], place * factors, m, row, factors == 1 ? 0 : 1);
        for (int64_t i = 0; i < m; ++i) {
          for (int64_t j = 0; j < n; ++j) state[i * n + j] *= row[i];
        }
      }
      access.load(buffers.inputs[kKeys], place * m, m, row);
      access.load(buffers.inputs[kValues], place * n, n, value);
      if (has_rate) {
        double rate = 0;
        access.load(buffers.inputs[kRate], place, 1, &rate);
        multiply_row_by_state();
        for (int64_t j = 0; j < n; ++j) value[j] = rate * (value[j] - sums[j]);
      }
      for (int64_t i = 0; i < m; ++i) add_product(row + i, value, 1, n, n, state + i * n);
      for (int64_t query = place * group; query < (place + 1) * group; ++query) {
        access.load(buffers.inputs[kQueries], query * m, m, row);
        multiply_row_by_state();
        access.store(buffers.outputs[0], query * n, n, sums);
      }
    };
    for (int64_t item = 0; item < batch; ++item) {
      for (int64_t head = 0; head < heads; ++head) {
        const int64_t first = (item * heads + head) * m * n;
        load_or_clear(access, buffers.input<void>(kState), first, m * n, state);
        for (int64_t step = 0; step < steps; ++step) run_step((item * steps + step) * heads + head);
        access.store(buffers.outputs[1], first, m * n, state);
      }
    }
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> recurrent_kernels() {
  return {{"recurrence", recurrence}, {"linear_attention", linear_attention}};
}

}  // namespace mxflow::runtime::reference
