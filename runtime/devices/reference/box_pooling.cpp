// Reference kernels that pool the bins of boxes in an image.
#include <algorithm>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/sampling.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/sampling.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

// One bin along one axis.
struct Bin {
  double box_start;
  double box_end;
  double index;
  double count;
  int64_t pixels;  // The image's.
};

// One image of x, read a pixel at a time.
struct Image {
  const Access<double>& access;
  const void* x;
  int64_t first_pixel;
  int64_t columns;
  int64_t channels;
  double* values;

  const double* pixel(int64_t row, int64_t column) const {
    access.load(x, (first_pixel + row * columns + column) * channels, channels, values);
    return values;
  }
};

// `pool(image, rows, columns, result)` computes a bin's channels.
template <class Op, class Pool>
Kernel pool_bins(const Call& call, const Op& op, const Pool& pool) {
  const dfp::Ints x = call.input(0).sizes();
  const int64_t boxes = call.input(1).dim(0).number();
  const Access<double> access(call.input(0).element);
  const Access<int64_t> indices(call.input(2).element);
  const PlaceRounding round(call.input(1).element);
  const int64_t channels = x[3];

  Kernel kernel;
  const ScratchArray<double> pixel_array(kernel, channels);
  const ScratchArray<double> result_array(kernel, channels);
  kernel.run = [=](const Buffers& buffers) {
    double* result = result_array.in(buffers);
    for (int64_t box = 0; box < boxes; ++box) {
      int64_t index = 0;
      indices.load(buffers.inputs[2], box, 1, &index);
      if (index < 0 || index >= x[0]) invalid("box {} lies in image {} of a batch of {}", box, index, x[0]);
      std::array<double, 4> sides;
      access.load(buffers.inputs[1], box * 4, 4, sides.data());
      for (double& side : sides) side = round(side * op.scale);
      if (!std::isfinite(round(sides[2] - sides[0])) || !std::isfinite(round(sides[3] - sides[1]))) {
        invalid("box {} is not finite", box);
      }
      const Image image{access, buffers.inputs[0], index * x[1] * x[2], x[2], channels, pixel_array.in(buffers)};
      for (int64_t row = 0; row < op.height; ++row) {
        for (int64_t column = 0; column < op.width; ++column) {
          pool(image, Bin{sides[1], sides[3], static_cast<double>(row), static_cast<double>(op.height), x[1]},
               Bin{sides[0], sides[2], static_cast<double>(column), static_cast<double>(op.width), x[2]}, result);
          access.store(buffers.outputs[0], ((box * op.height + row) * op.width + column) * channels, channels, result);
        }
      }
    }
  };
  return kernel;
}

// The samples of a bin along one axis.
class Samples {
 public:
  Samples(const dfp::RoiAlign& op, const Bin& bin, PlaceRounding round) : round_(round), pixels_(bin.pixels) {
    const double shift = op.half_pixel ? 0.5 : 0;
    const double start = round(bin.box_start - shift);
    const double length = round(round(bin.box_end - shift) - start);
    size_ = round((op.half_pixel ? length : std::max(length, 1.0)) / bin.count);
    start_ = round(start + round(bin.index * size_));
    count_ = op.samples > 0 ? static_cast<double>(op.samples) : std::max(std::ceil(size_), 0.0);
    visited_ = op.samples;
    if (op.samples > 0 || count_ == 0) return;
    // A box may be far larger than the image. Two samples or more are over half a pixel apart, so few are in it.
    skipped_ = std::clamp(std::floor((-1 - start_) / size_ * count_) - 1, 0.0, count_);
    visited_ = static_cast<int64_t>(std::min(count_ - skipped_, 2 * static_cast<double>(pixels_) + 8));
  }

  double count() const { return count_; }

  // Calls `visit(pixel, weight)` for the two pixels of each sample that is not 0.
  template <class Visit>
  void for_each_term(const Visit& visit) const {
    const auto last = static_cast<double>(pixels_ - 1);
    dfp::count_work(visited_);
    for (int64_t sample = 0; sample < visited_ && pixels_ > 0; ++sample) {
      const double part = skipped_ + static_cast<double>(sample) + 0.5;
      const double position = round_(start_ + round_(round_(part * size_) / count_));
      if (!(position >= -1 && position <= last + 1)) continue;
      const double inside = std::clamp(position, 0.0, last);
      const auto before = static_cast<int64_t>(inside);
      const double fraction = inside - static_cast<double>(before);
      visit(before, 1 - fraction);
      visit(std::min(before + 1, pixels_ - 1), fraction);
    }
  }

 private:
  PlaceRounding round_;
  int64_t pixels_;
  double start_;
  double size_;
  double count_;
  double skipped_ = 0;
  int64_t visited_;
};

void take_greater(double& best, double value) {
  if (exceeds(value, best)) best = value;
}

void align_bin(const Image& image, const Samples& rows, const Samples& columns, bool maximum, double* result) {
  constexpr double kTermsOfSample = 4;
  const int64_t channels = image.channels;
  const double samples = std::max(rows.count() * columns.count(), 1.0);
  std::fill_n(result, channels, maximum ? -std::numeric_limits<double>::infinity() : 0);
  double terms = 0;
  rows.for_each_term([&](int64_t row, double row_weight) {
    columns.for_each_term([&](int64_t column, double column_weight) {
      const double* values = image.pixel(row, column);
      const double weight = row_weight * column_weight;
      dfp::count_work(channels);
      if (maximum) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          take_greater(result[channel], weight * values[channel]);
        }
      } else {
        for (int64_t channel = 0; channel < channels; ++channel) result[channel] += weight * values[channel];
      }
      ++terms;
    });
  });
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (!maximum) result[channel] /= samples;
    if (maximum && terms < kTermsOfSample * samples) take_greater(result[channel], 0);
  }
}

// The first pixel of the image that a bin touches, and the one after the last.
std::pair<int64_t, int64_t> touched_pixels(const Bin& bin, PlaceRounding round) {
  const double start = std::round(bin.box_start);
  const double size = round(std::max(std::round(bin.box_end) - start + 1, 1.0) / bin.count);
  const auto inside = [&](double offset) {
    return static_cast<int64_t>(std::clamp(start + offset, 0.0, static_cast<double>(bin.pixels)));
  };
  return {inside(std::floor(round(bin.index * size))), inside(std::ceil(round((bin.index + 1) * size)))};
}

}  // namespace

Kernel roi_align(const Call& call) {
  const dfp::RoiAlign op = *call.op->as<dfp::RoiAlign>();
  const PlaceRounding round(call.input(1).element);
  return pool_bins(call, op, [=](const Image& image, const Bin& rows, const Bin& columns, double* result) {
    align_bin(image, {op, rows, round}, {op, columns, round}, op.maximum, result);
  });
}

Kernel roi_pool(const Call& call) {
  const PlaceRounding round(call.input(1).element);
  const auto pool = [=](const Image& image, const Bin& rows, const Bin& columns, double* result) {
    const auto [top, bottom] = touched_pixels(rows, round);
    const auto [left, right] = touched_pixels(columns, round);
    std::fill_n(result, image.channels, top < bottom && left < right ? -std::numeric_limits<double>::infinity() : 0);
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t column = left; column < right; ++column) {
        const double* values = image.pixel(row, column);
        dfp::count_work(image.channels);
        for (int64_t channel = 0; channel < image.channels; ++channel) take_greater(result[channel], values[channel]);
      }
    }
  };
  return pool_bins(call, *call.op->as<dfp::RoiPool>(), pool);
}

}  // namespace mxflow::runtime::reference
