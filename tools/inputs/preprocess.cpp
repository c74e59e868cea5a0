// Turning a picture into a model's input.
#include "tools/inputs/preprocess.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/tensor_type.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"

namespace mxflow::tools {
namespace {

using Fit = Preprocessing::Fit;

// The grey that YOLO detectors see around their pictures in training.
constexpr double kLetterboxGrey = 114;

struct Layout {
  dfp::Ints shape;
  bool channels_last = false;
  int64_t batch = 1;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
};

// `size` * `numerator` / `denominator`, as a whole number of pixels.
int64_t scaled(int64_t size, int64_t numerator, int64_t denominator) {
  const double exact = static_cast<double>(size) * static_cast<double>(numerator) / static_cast<double>(denominator);
  return std::max<int64_t>(1, dfp::convert_element<int64_t>(std::round(exact)));
}

Layout layout_of(const Port& port, const Picture& picture) {
  const size_t rank = port.shape ? port.shape->size() : 0;
  const auto size = [&](size_t from_end) { return (*port.shape)[rank - from_end].size; };
  const auto holds_channels = [&](size_t from_end) { return size(from_end) == 1 || size(from_end) == 3; };
  if ((rank != 3 && rank != 4) || (!holds_channels(3) && !holds_channels(1))) {
    invalid("a picture needs a shape of NCHW, NHWC, CHW or HWC with 1 or 3 channels, not {}; {}use a .npy file",
            describe_type(port), can_take_picture(port) ? "give the channels with --input-shape, or " : "");
  }
  if (holds_channels(3) && holds_channels(1)) {
    invalid("{} could have its channels first or last; use a .npy file", describe_type(port));
  }
  Layout layout{.channels_last = holds_channels(1), .batch = rank == 4 ? size(4).value_or(1) : 1};
  layout.channels = *size(layout.channels_last ? 1 : 3);
  const std::optional<int64_t> height = size(layout.channels_last ? 3 : 2);
  const std::optional<int64_t> width = size(layout.channels_last ? 2 : 1);
  layout.height = height ? *height : width ? scaled(picture.height, *width, picture.width) : picture.height;
  layout.width = width ? *width : scaled(picture.width, layout.height, picture.height);
  layout.shape = layout.channels_last ? dfp::Ints{layout.height, layout.width, layout.channels}
                                      : dfp::Ints{layout.channels, layout.height, layout.width};
  if (rank == 4) layout.shape.insert(layout.shape.begin(), layout.batch);
  return layout;
}

// The source pixels along one axis that make up a result pixel. Padding has none.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

// Maps the middle `used` of `source` pixels onto the middle `filled` of `result` pixels. The filter is a triangle that
// widens when shrinking, so that every source pixel counts and fine patterns do not alias.
std::vector<Taps> taps_for(int64_t source, double used, int64_t result, int64_t filled) {
  const double step = used / static_cast<double>(filled);
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all(result);
  for (int64_t index = 0; index < filled; ++index) {
    Taps& taps = all[(result - filled) / 2 + index];
    const double centre = (static_cast<double>(source) - used) / 2 + (static_cast<double>(index) + 0.5) * step;
    taps.first = std::max<int64_t>(0, std::llround(centre - radius));
    const int64_t end = std::min<int64_t>(source, std::llround(centre + radius));
    float total = 0;
    for (int64_t pixel = taps.first; pixel < end; ++pixel) {
      const double distance = std::abs(static_cast<double>(pixel) + 0.5 - centre);
      total += taps.weights.emplace_back(std::max(0.0, 1 - distance / radius));
    }
    for (float& weight : taps.weights) weight /= total;
  }
  return all;
}

struct Sampling {
  std::vector<Taps> rows;
  std::vector<Taps> columns;
};

Sampling sampling_for(const Picture& picture, const Layout& layout, Fit fit) {
  auto used_height = static_cast<double>(picture.height);
  auto used_width = static_cast<double>(picture.width);
  int64_t height = layout.height;
  int64_t width = layout.width;
  if (fit == Fit::kLetterbox) {
    height = std::min(height, scaled(picture.height, layout.width, picture.width));
    width = std::min(width, scaled(picture.width, layout.height, picture.height));
  } else if (fit == Fit::kCrop) {
    const double proportion = static_cast<double>(width) / static_cast<double>(height);
    used_height = std::min(used_height, used_width / proportion);
    used_width = used_height * proportion;
  }
  return {taps_for(picture.height, used_height, layout.height, height),
          taps_for(picture.width, used_width, layout.width, width)};
}

// One row of the picture in the input's channel `channel`, from 0 to 255.
void read_row(const Picture& picture, int64_t y, int64_t channel, bool grey, std::vector<float>& row) {
  const uint16_t* pixel = &picture.samples[y * picture.width * picture.channels];
  for (float& value : row) {
    if (picture.channels == 1) {
      value = pixel[0];
    } else {
      value = grey ? static_cast<float>(0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2])
                   : static_cast<float>(pixel[channel]);
    }
    value /= 257;
    pixel += picture.channels;
  }
}

// One channel at the input's size, row by row, from 0 to 255.
std::vector<double> resample(const Picture& picture, int64_t channel, bool grey, const Sampling& sampling) {
  std::vector<double> plane;
  plane.reserve(sampling.rows.size() * sampling.columns.size());
  std::vector<float> row(picture.width);
  std::vector<float> blend(picture.width);
  for (const Taps& down : sampling.rows) {
    std::fill(blend.begin(), blend.end(), 0.0F);
    for (size_t tap = 0; tap < down.weights.size(); ++tap) {
      read_row(picture, down.first + tap, channel, grey, row);
      for (size_t x = 0; x < row.size(); ++x) blend[x] += down.weights[tap] * row[x];
    }
    for (const Taps& across : sampling.columns) {
      double sum = 0;
      for (size_t tap = 0; tap < across.weights.size(); ++tap) sum += across.weights[tap] * blend[across.first + tap];
      plane.push_back(down.weights.empty() || across.weights.empty() ? kLetterboxGrey : sum);
    }
  }
  return plane;
}

std::vector<double> for_each_channel(const std::vector<double>& given, int64_t channels, std::string_view flag) {
  if (given.size() == channels) return given;
  if (given.size() > 1) {
    invalid("{} has {} values, and the input has {}", flag, given.size(), counted(channels, "channel"));
  }
  return std::vector<double>(channels, given.front());
}

}  // namespace

bool can_take_picture(const Port& port, int64_t channels) {
  if (port.type != ElementType::kUint8 && !dfp::is_float(port.type)) return false;
  if (!port.shape) return true;
  const auto may_hold_them = [&](const Dimension& axis) {
    return !axis.size || (channels > 0 ? axis.size == channels : axis.size == 1 || axis.size == 3);
  };
  const std::vector<Dimension>& shape = *port.shape;
  return (shape.size() == 3 || shape.size() == 4) && (may_hold_them(shape.end()[-3]) || may_hold_them(shape.back()));
}

Tensor preprocess(const Picture& picture, const Port& port, const Preprocessing& options) {
  const bool raw = port.type == ElementType::kUint8;
  if (!raw && !dfp::is_float(port.type)) {
    invalid("a picture needs a floating or uint8 input, not {}; use a .npy file", describe_type(port));
  }
  const Layout layout = layout_of(port, picture);
  const Preprocessing scale = with_default_scale(raw ? Preprocessing() : options);
  const std::vector<double> mean = for_each_channel(scale.mean, layout.channels, "--mean");
  const std::vector<double> deviation = for_each_channel(scale.deviation, layout.channels, "--std");
  std::vector<double> values(dfp::element_count(layout.shape));
  if (values.empty()) invalid("{} has no room for a picture", describe_type(port));

  const Sampling sampling = sampling_for(picture, layout, options.fit.value_or(Fit::kStretch));
  const int64_t area = layout.height * layout.width;
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const int64_t source = options.bgr ? layout.channels - 1 - channel : channel;
    const std::vector<double> plane = resample(picture, source, layout.channels == 1, sampling);
    for (int64_t pixel = 0; pixel < area; ++pixel) {
      values[layout.channels_last ? pixel * layout.channels + channel : channel * area + pixel] =
          raw ? std::round(plane[pixel]) : (plane[pixel] - mean[channel]) / deviation[channel];
    }
  }
  const int64_t frame = area * layout.channels;
  for (int64_t copy = 1; copy < layout.batch; ++copy) std::copy_n(values.data(), frame, &values[copy * frame]);
  return dfp::tensor_from_doubles(port.type, layout.shape, values);
}

}  // namespace mxflow::tools
