// What the samples show of each channel of a layer's input.
#include "compiler/precision/channels.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "dfp-format/core/ops/linear.h"

namespace mxflow::precision {

WeightAxes::WeightAxes(const ir::Node& layer)
    : inputs(layer.input(1)->type().dim(-2).number()),
      outputs(layer.input(1)->type().dim(-1).number()),
      taps(layer.input(1)->type().element_count() / (inputs * outputs)) {
  if (const auto* conv = layer.as<dfp::Conv>()) groups = conv->groups;
}

ChannelStatistics::ChannelStatistics(int64_t channels, int64_t rows_per_sample)
    : channels_(channels),
      rows_per_sample_(rows_per_sample),
      lows_(channels),
      highs_(channels),
      sums_(channels),
      squares_(channels),
      picked_sums_(channels),
      products_(rows_per_sample > 0 ? channels * kBlock : 0) {}

void ChannelStatistics::add(const Tensor& sample) {
  const float* x = sample.elements<float>().data();
  const int64_t rows = sample.element_count() / channels_;
  if (rows == 0) return;
  shape_ = sample.shape();
  // Rows spread over a large sample say enough about all but its extremes.
  constexpr int64_t kMostRows = 1024;
  const int64_t stride = (rows / kMostRows) | 1;
  const int64_t taken = (rows + stride - 1) / stride;
  const double weight = static_cast<double>(rows) / static_cast<double>(taken);
  for (int64_t row = 0; row < rows; ++row) {
    const float* values = x + row * channels_;
    for (int64_t c = 0; c < channels_; ++c) {
      lows_[c] = std::min(lows_[c], values[c]);
      highs_[c] = std::max(highs_[c], values[c]);
    }
    if (row % stride != 0) continue;
    const float* next = row + 1 < rows ? values + channels_ : x;
    for (int64_t c = 0; c < channels_; ++c) {
      const double value = values[c];
      sums_[c] += weight * value;
      squares_[c] += weight * value * value;
      steps_ += weight * (next[c] - value) * (next[c] - value);
    }
  }
  rows_ += static_cast<double>(rows);
  for (int64_t c = std::ssize(centres_); c < channels_; ++c) centres_.push_back(static_cast<float>(mean(c)));
  const int64_t picks = std::min(rows, rows_per_sample_);
  for (int64_t pick = 0; pick < picks; ++pick) add_products(x + (2 * pick + 1) * rows / (2 * picks) * channels_);
}

void ChannelStatistics::add_products(const float* row) {
  ++picked_rows_;
  for (int64_t first = 0; first < channels_; first += kBlock) {
    const int64_t count = std::min(kBlock, channels_ - first);
    std::array<float, kBlock> distances{};
    for (int64_t i = 0; i < count; ++i) distances[i] = row[first + i] - centres_[first + i];
    for (int64_t i = 0; i < count; ++i) {
      const float distance = distances[i];
      picked_sums_[first + i] += distance;
      float* products = &products_[(first + i) * kBlock];
      for (int64_t j = 0; j < kBlock; ++j) products[j] += distance * distances[j];
    }
  }
}

bool ChannelStatistics::is_sound() const {
  const auto are_finite = [](const auto& list) {
    return std::ranges::all_of(list, [](auto value) { return std::isfinite(value); });
  };
  return rows_ > 0 && std::isfinite(steps_) && are_finite(lows_) && are_finite(highs_) && are_finite(products_);
}

double ChannelStatistics::variance(int64_t channel) const {
  return std::max(squares_[channel] / rows_ - mean(channel) * mean(channel), 0.0);
}

double ChannelStatistics::neighbour_correlation() const {
  double total = 0;
  for (int64_t channel = 0; channel < channels_; ++channel) total += variance(channel);
  return total > 0 ? 1 - steps_ / rows_ / (2 * total) : 0;
}

std::vector<double> ChannelStatistics::covariances(int64_t first) const {
  const int64_t end = std::min(first + kBlock, channels_);
  std::vector<double> matrix;
  for (int64_t a = first; a < end; ++a) {
    for (int64_t b = first; b < end; ++b) {
      matrix.push_back((products_[a * kBlock + b - first] - picked_sums_[a] * picked_sums_[b] / picked_rows_) /
                       picked_rows_);
    }
  }
  return matrix;
}

}  // namespace mxflow::precision
