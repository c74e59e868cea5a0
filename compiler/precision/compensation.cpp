// Rounding a layer's weights to bytes so that their errors cancel on inputs like the samples.
//
// The weights are rounded in turn, and each takes up what it can of the errors before it, as in GPTQ (Frantar et al.).
// The covariance of the inputs is taken as that of the channels times that of the taps, which fades with distance.
#include "compiler/precision/compensation.h"

#include <array>
#include <cmath>
#include <utility>

#include "dfp-format/core/ops/linear.h"

namespace mxflow::precision {
namespace {

constexpr int64_t kMostCompensatingTaps = 49;
constexpr double kMostCorrelation = 0.9;

// The upper unit triangle V of covariances = V * diagonal * transpose(V). V[a][b] is how much of channel a's error
// channel b can take up. The fewer the rows, the less their correlations are believed.
std::vector<double> shares_of(std::vector<double> matrix, int64_t size, double rows) {
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) trace += std::abs(matrix[i * size + i]);
  const double doubt = 0.05 + 4 * static_cast<double>(size) / rows;
  for (int64_t i = 0; i < size; ++i) {
    matrix[i * size + i] = std::abs(matrix[i * size + i]) * (1 + doubt) + 0.01 * trace / static_cast<double>(size);
  }
  std::vector<double> shares(size * size);
  for (int64_t last = size - 1; last > 0; --last) {
    const double pivot = matrix[last * size + last];
    for (int64_t a = 0; a < last && pivot > 0; ++a) {
      const double share = shares[a * size + last] = matrix[a * size + last] / pivot;
      for (int64_t b = 0; b < last; ++b) matrix[a * size + b] -= share * matrix[last * size + b];
    }
  }
  return shares;
}

// For each tap, the share of the outputs for which it reads the input, and not its padding.
std::vector<double> presence_of_taps(const ir::Node& layer, const dfp::Ints& input_shape) {
  std::vector<double> shares{1};
  const auto* conv = layer.as<dfp::Conv>();
  if (conv == nullptr) return shares;
  const dfp::Fact input{dfp::TensorType::of(ElementType::kFloat32, input_shape)};
  const std::array<const dfp::Fact*, 2> facts{&input, &layer.input(1)->fact};
  for (const dfp::WindowAxis& axis : conv->axes({facts})) {
    std::vector<double> along(axis.kernel);
    for (int64_t output = 0; output < axis.output; ++output) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        if (axis.inside(axis.source(output, tap))) along[tap] += 1 / static_cast<double>(axis.output);
      }
    }
    for (const double outer : std::exchange(shares, {})) {
      for (const double share : along) shares.push_back(outer * share);
    }
  }
  return shares;
}

// As `shares_of`, from one tap to a later one.
double share_between(const ir::Node& layer, int64_t from, int64_t to, double correlation) {
  const dfp::TensorType& weights = layer.input(1)->type();
  int64_t distance = 0;
  for (int64_t axis = weights.rank() - 3; axis >= 0; --axis) {
    const int64_t size = weights.dim(axis).number();
    if (to % size < from % size) return 0;
    distance += (to % size - from % size) * layer.as<dfp::Conv>()->window.parameters(axis, size).dilation;
    from /= size;
    to /= size;
  }
  return std::pow(correlation, distance);
}

void add_scaled(std::span<float> sums, const float* values, double factor) {
  constexpr size_t kRun = 16;  // Of a length that the compiler can make vectors of.
  const auto times = static_cast<float>(factor);
  size_t first = 0;
  for (; first + kRun <= sums.size(); first += kRun) {
    std::array<float, kRun> terms;
    for (size_t i = 0; i < kRun; ++i) terms[i] = times * values[first + i];
    for (size_t i = 0; i < kRun; ++i) sums[first + i] += terms[i];
  }
  for (; first < sums.size(); ++first) sums[first] += times * values[first];
}

}  // namespace

void compensate(const ir::Node& layer, const ChannelStatistics& input, NarrowWeights& weights) {
  const WeightAxes axes(layer);
  const int64_t outputs = axes.outputs;
  const float* exact = layer.input(1)->constant()->elements<float>().data();
  const std::span<const float> steps = weights.scales->elements<float>();
  const double correlation =
      axes.taps <= kMostCompensatingTaps ? std::clamp(input.neighbour_correlation(), 0.0, kMostCorrelation) : 0;
  const std::vector<double> presence = presence_of_taps(layer, input.shape());
  Tensor bytes(ElementType::kInt8, weights.values->shape());
  std::vector<float> errors(bytes.element_count());  // In steps.
  std::vector<float> carried(ChannelStatistics::kBlock *
                             outputs);  // A tap's own errors and its share of earlier taps'.
  std::vector<float> wanted(outputs);
  for (int64_t first = 0; first < axes.inputs; first += ChannelStatistics::kBlock) {
    dfp::LimitScope::check_time();
    const int64_t count = std::min(ChannelStatistics::kBlock, axes.inputs - first);
    const std::vector<double> shares =
        axes.groups == 1 ? shares_of(input.covariances(first), count, input.covariance_rows()) : std::vector<double>();
    for (int64_t tap = 0; tap < axes.taps; ++tap) {
      std::ranges::fill(carried, 0);
      for (int64_t earlier = 0; earlier < tap && correlation > 0 && presence[tap] > 0; ++earlier) {
        add_scaled(std::span(carried).first(count * outputs), &errors[(earlier * axes.inputs + first) * outputs],
                   share_between(layer, earlier, tap, correlation) * std::min(presence[earlier] / presence[tap], 1.0));
      }
      for (int64_t i = 0; i < count; ++i) {
        std::copy_n(&carried[i * outputs], outputs, wanted.begin());
        for (int64_t j = 0; j < i && !shares.empty(); ++j)
          add_scaled(wanted, &carried[j * outputs], shares[j * count + i]);
        const int64_t row = (tap * axes.inputs + first + i) * outputs;
        for (int64_t output = 0; output < outputs; ++output) {
          const float weight = steps[output] > 0 ? exact[row + output] / steps[output] : 0;
          const float level = std::rint(std::clamp<float>(weight + wanted[output], -INT8_MAX, INT8_MAX));
          bytes.elements<int8_t>()[row + output] = static_cast<int8_t>(level);
          carried[i * outputs + output] += errors[row + output] = weight - level;
        }
      }
    }
  }
  std::vector<double> means(axes.channels());
  for (int64_t channel = 0; channel < axes.channels(); ++channel) means[channel] = input.mean(channel);
  weights.values = dfp::share(std::move(bytes));
  weights.shift.assign(outputs, 0);
  axes.for_each([&](int64_t index, int64_t channel, int64_t output) {
    weights.shift[output] += presence[index / (axes.inputs * outputs)] * means[channel] * errors[index] * steps[output];
  });
}

}  // namespace mxflow::precision
