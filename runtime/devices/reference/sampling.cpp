// The reference kernel that samples an image at a grid of points, and the list of its family.
#include "runtime/devices/reference/sampling.h"

#include <algorithm>
#include <cstring>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/sampling.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/resize_taps.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

// The pixels along one axis that make a sample. Those that hold 0 are left out.
struct Taps {
  int count;
  std::array<int64_t, 4> pixels;
  std::array<double, 4> weights;
};

constexpr double kCubicCoefficient = -0.75;

class GridSampler {
 public:
  explicit GridSampler(const Call& call)
      : op_(*call.op->as<dfp::GridSample>()), round_(call.input(1).element), grid_(call.input(1).element) {
    const dfp::Ints x = call.input(0).sizes();
    sizes_.assign(x.begin() + 1, x.end() - 1);
    points_ = call.output().element_count() / x.back();
    image_points_ = points_ / x.front();
  }

  int64_t points() const { return points_; }

  // Calls `visit(input pixel, weight)` for the terms of a point's sample.
  template <class Visit>
  void for_each_term(const void* grid, int64_t point, const Visit& visit) const {
    const int64_t axes = std::ssize(sizes_);
    std::array<double, dfp::kMaxRank> coordinates;
    grid_.load(grid, point * axes, axes, coordinates.data());
    std::array<Taps, dfp::kMaxRank> taps;
    for (int64_t axis = 0; axis < axes; ++axis) taps[axis] = taps_at(coordinates[axes - 1 - axis], sizes_[axis]);
    walk(taps.data(), 0, point / image_points_, 1, visit);
  }

 private:
  template <class Visit>
  void walk(const Taps* taps, size_t axis, int64_t pixel, double weight, const Visit& visit) const {
    if (axis == sizes_.size()) return visit(pixel, weight);
    const Taps& along = taps[axis];
    dfp::count_work(along.count);
    for (int tap = 0; tap < along.count; ++tap) {
      walk(taps, axis + 1, pixel * sizes_[axis] + along.pixels[tap], weight * along.weights[tap], visit);
    }
  }

  bool mirrors_on_centers() const { return op_.coordinates == dfp::GridCoordinates::kCenters; }
  int64_t period(int64_t size) const { return mirrors_on_centers() ? std::max<int64_t>(2 * size - 2, 1) : 2 * size; }

  // The position, moved to an equivalent one that is near enough to be an integer's neighbour. NaN if there is none.
  double position_of(double coordinate, int64_t size) const {
    const bool is_nowhere =
        op_.outside == dfp::Outside::kReflection ? !std::isfinite(coordinate) : std::isnan(coordinate);
    if (is_nowhere && op_.outside != dfp::Outside::kZeros) return 0;
    const auto length = static_cast<double>(size);
    double position = coordinate;
    if (op_.coordinates == dfp::GridCoordinates::kEdges) {
      position = round_(round_(round_(coordinate + 1) * length) - 1) / 2;
    }
    if (mirrors_on_centers() && !std::isinf(coordinate)) position = round_(round_(coordinate + 1) / 2 * (length - 1));
    if (op_.outside == dfp::Outside::kReflection) return std::fmod(position, static_cast<double>(period(size)));
    constexpr double kBeyondAllTaps = 3;
    return std::clamp(position, -kBeyondAllTaps, length + kBeyondAllTaps);
  }

  void add_tap(Taps& taps, int64_t pixel, int64_t size, double weight) const {
    if (op_.outside == dfp::Outside::kBorder) pixel = std::clamp<int64_t>(pixel, 0, size - 1);
    if (op_.outside == dfp::Outside::kReflection) {
      const int64_t repeat = period(size);
      pixel = (pixel % repeat + repeat) % repeat;
      if (pixel >= size) pixel = repeat - pixel - (mirrors_on_centers() ? 0 : 1);
    }
    if (pixel < 0 || pixel >= size) return;
    // Taps on one pixel join, so that a repeated border is exact.
    if (taps.count > 0 && taps.pixels[taps.count - 1] == pixel) {
      taps.weights[taps.count - 1] += weight;
      return;
    }
    taps.pixels[taps.count] = pixel;
    taps.weights[taps.count++] = weight;
  }

  Taps taps_at(double coordinate, int64_t size) const {
    Taps taps{};
    const double position = position_of(coordinate, size);
    if (size == 0 || std::isnan(position)) return taps;
    const auto before = static_cast<int64_t>(std::floor(position));
    const double fraction = position - std::floor(position);
    if (op_.interpolation == dfp::Interpolation::kNearest) {
      add_tap(taps, std::llrint(position), size, 1);
    } else if (op_.interpolation == dfp::Interpolation::kLinear) {
      add_tap(taps, before, size, 1 - fraction);
      add_tap(taps, before + 1, size, fraction);
    } else {
      for (int step = -1; step <= 2; ++step) {
        add_tap(taps, before + step, size, cubic_weight(std::abs(step - fraction), kCubicCoefficient));
      }
    }
    return taps;
  }

  dfp::GridSample op_;
  PlaceRounding round_;
  Access<double> grid_;
  dfp::Ints sizes_;
  int64_t points_;
  int64_t image_points_;
};

// It copies bytes, since a double does not hold every int64.
Kernel sample_nearest(const Call& call) {
  const GridSampler sampler(call);
  const size_t bytes = call.output().dim(-1).number() * dfp::size_of(call.output().element);
  return {[=](const Buffers& buffers) {
    for (int64_t point = 0; point < sampler.points(); ++point) {
      std::byte* result = buffers.output<std::byte>() + point * bytes;
      std::memset(result, 0, bytes);
      sampler.for_each_term(buffers.inputs[1], point, [&](int64_t pixel, double /*weight*/) {
        std::memcpy(result, buffers.input<std::byte>(0) + pixel * bytes, bytes);
      });
    }
  }};
}

Kernel grid_sample(const Call& call) {
  if (call.op->as<dfp::GridSample>()->interpolation == dfp::Interpolation::kNearest) return sample_nearest(call);
  const GridSampler sampler(call);
  const Access<double> access(call.output().element);
  const int64_t channels = call.output().dim(-1).number();

  Kernel kernel;
  const ScratchArray<double> pixel_array(kernel, channels);
  const ScratchArray<double> sum_array(kernel, channels);
  kernel.run = [=](const Buffers& buffers) {
    double* values = pixel_array.in(buffers);
    double* sums = sum_array.in(buffers);
    for (int64_t point = 0; point < sampler.points(); ++point) {
      std::fill_n(sums, channels, 0.0);
      sampler.for_each_term(buffers.inputs[1], point, [&](int64_t pixel, double weight) {
        access.load(buffers.inputs[0], pixel * channels, channels, values);
        for (int64_t channel = 0; channel < channels; ++channel) sums[channel] += weight * values[channel];
      });
      access.store(buffers.outputs[0], point * channels, channels, sums);
    }
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> sampling_kernels() {
  return {{"grid_sample", grid_sample},
          {"roi_align", roi_align},
          {"roi_pool", roi_pool},
          {"non_max_suppression", non_max_suppression}};
}

}  // namespace mxflow::runtime::reference
