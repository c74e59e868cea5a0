// The cost model of a bottleneck. It counts cycles, at two steps of a vector in each.
#include "runtime/devices/cpu/bottleneck/division.h"

#include <cmath>

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// A step's rows of one slice stay in the first-level cache, but a product needs some rows to be worth its start.
constexpr int64_t kStepBytes = 32 << 10;
constexpr int64_t kLeastStepPixels = 48;
// Each slice loads and stores the projection's sums again, so halving the widest costs this share of the time.
constexpr int64_t kWidestSlice = 64;
constexpr double kCostOfMoreSlices = 0.04;
// For a vector that one layer writes and the next one reads, and for one that goes to another core.
constexpr double kPassingCycles = 8;
constexpr double kCrossingCycles = 12;
constexpr double kJobCycles = 2000;
constexpr double kWeightBytesPerCycle = 32;
// Several units for each thread even out their speeds, which is worth this share of the time.
constexpr double kGainOfSmallUnits = 0.03;

class Costs {
 public:
  Costs(const BottleneckShape& shape, const Kernels& kernels, int64_t width)
      : shape_(shape), lanes_(kernels.lanes), layout_(PanelLayout(shape.expansion, kernels).in_runs_of(width)) {}

  int64_t slices() const { return layout_.panels(); }

  double of_unit(Range rows, Range slices) const {
    const PanelLayout::Panel last = layout_.panel(slices.end - 1);
    const int64_t channels = last.column + last.width - layout_.panel(slices.begin).column;
    const int64_t steps = rows_read(shape_.window.y, rows).size() * shape_.window.x.input * shape_.expansion.depth +
                          rows.size() * shape_.window.x.output * (2 * shape_.window.taps() + output_floats());
    const int64_t weight_bytes = channels * (shape_.expansion.depth + output_floats()) * kFloatBytes;
    return static_cast<double>(steps) * static_cast<double>(channels) / static_cast<double>(2 * lanes_) +
           static_cast<double>(weight_bytes) / kWeightBytesPerCycle;
  }

  double of_all() const {
    return static_cast<double>(shape_.batch) * of_unit({0, shape_.window.y.output}, {0, slices()});
  }

  // Of the layers one after another.
  double apart(int threads) const {
    const int64_t passes = shape_.outputs == 0 ? 0 : shape_.has_gate ? 2 : 1;
    const int64_t pixels = shape_.window.y.input * shape_.window.x.input + passes * output_pixels();
    const double passing = vectors(pixels, layout_.padded_columns()) * kPassingCycles;
    return (of_all() + passing) / threads + (threads > 1 ? static_cast<double>(1 + passes) * kJobCycles : 0);
  }

  double together(int64_t bands, int64_t groups, int threads) const {
    const int64_t rows = shape_.window.y.output;
    double longest = 0;
    for (const int64_t band : {bands / 2, bands - 1}) {
      for (int64_t group = 0; group < groups; ++group) {
        longest = std::max(longest, of_unit(part_of(rows, bands, band), part_of(slices(), groups, group)));
      }
    }
    const int64_t turns = divide_up(shape_.batch * bands * groups, threads);
    const double cycles = longest * static_cast<double>(turns);
    if (groups == 1) return cycles * (turns >= 4 && threads > 1 ? 1 - kGainOfSmallUnits : 1);
    const int64_t crossing = shape_.outputs > 0 ? groups * output_floats() : layout_.padded_columns();
    return cycles + kJobCycles + vectors(output_pixels(), crossing) * kCrossingCycles / threads;
  }

 private:
  int64_t output_floats() const { return round_up(shape_.outputs, lanes_); }
  int64_t output_pixels() const { return shape_.window.y.output * shape_.window.x.output; }
  double vectors(int64_t pixels, int64_t floats) const {
    return static_cast<double>(shape_.batch * pixels * floats) / static_cast<double>(lanes_);
  }

  const BottleneckShape& shape_;
  int64_t lanes_;
  PanelLayout layout_;
};

}  // namespace

Range rows_read(const dfp::WindowAxis& axis, Range rows) {
  return {std::clamp<int64_t>(axis.source(rows.begin, 0), 0, axis.input),
          std::clamp<int64_t>(axis.source(rows.end - 1, 0) + axis.extent(), 0, axis.input)};
}

std::optional<Division> divide_bottleneck(const BottleneckShape& shape, const Target& target, int threads) {
  const dfp::WindowAxis& x = shape.window.x;
  const dfp::WindowAxis& y = shape.window.y;
  const auto row_bytes = [&](int64_t width) {
    return x.input * std::min(width, shape.expansion.columns) * kFloatBytes;
  };
  std::optional<Division> best;
  double least = shape.is_wanted ? INFINITY : Costs(shape, target.kernels, kWidestSlice).apart(threads);
  for (int64_t width = kWidestSlice; width > 0; width -= target.kernels.panel_width) {
    if (row_bytes(width) * y.extent() > target.level2_bytes / 2) continue;
    const Costs costs(shape, target.kernels, width);
    const double narrowness = 1 + kCostOfMoreSlices * (kWidestSlice / static_cast<double>(width) - 1);
    // Each slice goes over its band's input and output again, so those should stay in the second-level cache.
    const int64_t band_floats = y.input * x.input * shape.expansion.depth + y.output * x.output * shape.outputs;
    const int64_t fitting = costs.slices() > 1 ? divide_up(band_floats * kFloatBytes, target.level2_bytes / 2) : 1;
    const int64_t fewest = std::min(y.output, std::max(fitting, static_cast<int64_t>(costs.of_all() / kLongestRound)));
    for (int64_t groups = 1; groups <= std::min<int64_t>(costs.slices(), threads); ++groups) {
      const int64_t even = divide_up(threads, shape.batch * groups);
      for (const int64_t turns : {1, 2, 4}) {
        const int64_t bands = std::min(y.output, round_up(fewest, even) * turns);
        const double cycles = narrowness * costs.together(bands, groups, threads);
        if (cycles >= least) continue;
        least = cycles;
        best = Division{.width = width, .bands = bands, .groups = groups, .cycles = costs.of_all()};
      }
    }
  }
  if (!best) return std::nullopt;
  const int64_t rows = divide_up(y.output, best->bands);
  const int64_t wanted =
      std::max(kStepBytes / (row_bytes(best->width) * y.stride), divide_up(kLeastStepPixels, x.output));
  best->step = divide_up(rows, std::max<int64_t>(1, (rows + wanted / 2) / wanted));
  return best;
}

}  // namespace mxflow::runtime::cpu
