// The types that describe a model, under the names of MemryX's SDK. These headers need only C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace mxflow::memryx {

class ShapeVector {
 public:
  explicit ShapeVector(int rank = 4) : sizes_(rank, 1) {}
  ShapeVector(int64_t height, int64_t width, int64_t depth, int64_t channels)
      : sizes_{height, width, depth, channels} {}
  explicit ShapeVector(std::vector<int64_t> sizes) : sizes_(std::move(sizes)) {}

  int64_t& operator[](int64_t axis) { return sizes_.at(axis); }
  int64_t operator[](int64_t axis) const { return sizes_.at(axis); }
  int64_t* data() { return sizes_.data(); }
  int64_t size() const { return static_cast<int64_t>(sizes_.size()); }
  bool operator==(const ShapeVector& other) const { return sizes_ == other.sizes_; }
  bool operator!=(const ShapeVector& other) const { return sizes_ != other.sizes_; }

  // These two are for a chip's shape.
  std::vector<int64_t> chlast_shape() const { return sizes_; }
  std::vector<int64_t> chfirst_shape() const { return {sizes_.at(3), sizes_[0], sizes_[1], sizes_[2]}; }

  std::string to_string() const {
    std::string text;
    for (const int64_t size : sizes_) text += (text.empty() ? "" : ", ") + std::to_string(size);
    return '[' + text + ']';
  }

 private:
  std::vector<int64_t> sizes_;
};

// A size counts floats. An open one is 0. At the DFP's ports, the `featuremap_shapes` are a chip's: height, width,
// depth and channels. At the outer ports of a pre- or post-processing model they are its own, as the `raw_shapes`
// always are.
struct MxModelInfo {
  int model_index = 0;
  int num_in_featuremaps = 0;
  int num_out_featuremaps = 0;
  std::vector<std::string> input_layer_names;
  std::vector<std::string> output_layer_names;
  std::vector<ShapeVector> in_featuremap_shapes;
  std::vector<ShapeVector> out_featuremap_shapes;
  std::vector<std::vector<int64_t>> in_raw_shapes;
  std::vector<std::vector<int64_t>> out_raw_shapes;
  std::vector<size_t> in_featuremap_sizes;
  std::vector<size_t> out_featuremap_sizes;
  bool use_model_shape_in = true;
  bool use_model_shape_out = true;
};

}  // namespace mxflow::memryx

namespace MX::Types {

using MxModelInfo = mxflow::memryx::MxModelInfo;
using ShapeVector = mxflow::memryx::ShapeVector;

enum MxFrequencyOption : uint16_t {
  FREQ_USE_CONF = 0,
  FREQ_200MHz = 200,
  FREQ_225MHz = 225,
  FREQ_250MHz = 250,
  FREQ_275MHz = 275,
  FREQ_300MHz = 300,
  FREQ_325MHz = 325,
  FREQ_350MHz = 350,
  FREQ_375MHz = 375,
  FREQ_400MHz = 400,
  FREQ_425MHz = 425,
  FREQ_450MHz = 450,
  FREQ_475MHz = 475,
  FREQ_500MHz = 500,
  FREQ_525MHz = 525,
  FREQ_550MHz = 550,
  FREQ_575MHz = 575,
  FREQ_600MHz = 600,
  FREQ_625MHz = 625,
  FREQ_650MHz = 650,
  FREQ_675MHz = 675,
  FREQ_700MHz = 700,
  FREQ_725MHz = 725,
  FREQ_750MHz = 750,
  FREQ_775MHz = 775,
  FREQ_800MHz = 800,
  FREQ_825MHz = 825,
  FREQ_850MHz = 850,
  FREQ_875MHz = 875,
  FREQ_900MHz = 900,
  FREQ_925MHz = 925,
  FREQ_950MHz = 950,
  FREQ_975MHz = 975,
  FREQ_1000MHz = 1000,
};

}  // namespace MX::Types
