// What the samples show of each channel of a layer's input, and which weights read which channel.
#pragma once

#include <vector>

#include "dfp-format/graph/graph.h"

namespace mxflow::precision {

// Of a convolution or a matrix product: [taps, inputs, outputs]. Each group of outputs reads its own `inputs` channels.
struct WeightAxes {
  explicit WeightAxes(const ir::Node& layer);

  int64_t channels() const { return groups * inputs; }
  int64_t channel_of(int64_t input, int64_t output) const { return output / (outputs / groups) * inputs + input; }

  // Calls `visit(index, channel, output)` for each weight.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const int64_t per_group = outputs / groups;
    for (int64_t row = 0, index = 0; row < taps * inputs; ++row) {
      for (int64_t output = 0, channel = row % inputs; output < outputs; channel += inputs) {
        for (const int64_t end = output + per_group; output < end; ++output) visit(index++, channel, output);
      }
    }
  }

  int64_t inputs;
  int64_t outputs;
  int64_t taps;
  int64_t groups = 1;
};

class ChannelStatistics {
 public:
  // So many neighbouring channels have their covariances measured.
  static constexpr int64_t kBlock = 128;

  // The covariances take up to `rows_per_sample` rows of each.
  ChannelStatistics(int64_t channels, int64_t rows_per_sample);
  // Its last axis is the channels.
  void add(const Tensor& sample);

  // Whether it has seen rows, and only finite ones. The rest needs that.
  bool is_sound() const;
  const dfp::Ints& shape() const { return shape_; }  // Of the last sample that had rows.
  double rows() const { return rows_; }
  float low(int64_t channel) const { return lows_[channel]; }  // These two hold 0.
  float high(int64_t channel) const { return highs_[channel]; }
  double mean(int64_t channel) const { return sums_[channel] / rows_; }
  double variance(int64_t channel) const;
  // Between one row and the next.
  double neighbour_correlation() const;
  // A square matrix for the block that starts at that channel, and how many rows it comes from.
  std::vector<double> covariances(int64_t first) const;
  double covariance_rows() const { return picked_rows_; }

 private:
  void add_products(const float* row);

  int64_t channels_;
  int64_t rows_per_sample_;
  dfp::Ints shape_;
  double rows_ = 0;
  double picked_rows_ = 0;
  double steps_ = 0;  // The squares of the differences between neighbouring rows.
  std::vector<float> lows_;
  std::vector<float> highs_;
  std::vector<double> sums_;
  std::vector<double> squares_;
  // These three are of the picked rows. A channel has kBlock products, of distances from the first sample's means.
  std::vector<float> centres_;
  std::vector<double> picked_sums_;
  std::vector<float> products_;
};

}  // namespace mxflow::precision
