// Reference kernels that convert between floats and quantised integers.
#include "dfp-format/core/ops/quantization.h"

#include <algorithm>
#include <array>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {
namespace {

// Consecutive elements of x, each with its own scale and zero point.
struct Run {
  int64_t first;
  int64_t count;
  std::array<double, kRunLength> values;
  std::array<double, kRunLength> scales;
  std::array<double, kRunLength> zero_points;
};

// Cuts x, seen as [outer, length, inner] around the axis, into runs whose parameters are all one, or all consecutive.
class Runs {
 public:
  Runs(const Call& call, const dfp::Granularity& granularity)
      : x_(call.input(0).element),
        scale_(call.input(1).element),
        zero_point_(call.input(call.has(2) ? 2 : 0).element),
        has_zero_point_(call.has(2)),
        total_(call.input(0).element_count()),
        inner_(total_) {
    if (dfp::is_per_tensor(call.input(1))) return;
    const dfp::Ints sizes = call.input(0).sizes();
    const int64_t axis = dfp::normalize_axis(granularity.axis, std::ssize(sizes));
    length_ = sizes[axis];
    inner_ = dfp::element_count(std::span(sizes).subspan(axis + 1));
    block_ = granularity.block_size;
  }

  template <class Visit>
  void for_each(const Buffers& buffers, const Visit& visit) const {
    Run run{};
    for (; run.first < total_; run.first += run.count) {
      const Parameters parameters = parameters_at(run.first);
      run.count = std::min(parameters.count, kRunLength);
      x_.load(buffers.inputs[0], run.first, run.count, run.values.data());
      scale_.load(buffers.inputs[1], parameters.first, run.count, run.scales.data(), parameters.stride);
      if (has_zero_point_) {
        zero_point_.load(buffers.inputs[2], parameters.first, run.count, run.zero_points.data(), parameters.stride);
      }
      visit(run);
    }
  }

 private:
  // The next `count` elements take the parameters first, first + stride, ...
  struct Parameters {
    int64_t first;
    int64_t stride;
    int64_t count;
  };

  Parameters parameters_at(int64_t element) const {
    const int64_t within = element % inner_;
    const int64_t along = element / inner_ % length_;
    if (block_ == 0) return inner_ == 1 ? Parameters{along, 1, length_ - along} : Parameters{along, 0, inner_ - within};
    const int64_t block = element / inner_ / length_ * ((length_ + block_ - 1) / block_) + along / block_;
    if (inner_ == 1) return {block, 0, std::min(block_ - along % block_, length_ - along)};
    return {block * inner_ + within, 1, inner_ - within};
  }

  Access<double> x_;
  Access<double> scale_;
  Access<double> zero_point_;
  bool has_zero_point_;
  int64_t total_;
  int64_t inner_;
  int64_t length_ = 1;
  int64_t block_ = 0;
};

Kernel quantize(const Call& call) {
  const Runs runs(call, call.op->as<dfp::Quantize>()->granularity);
  const Access<double> quotient(call.input(0).element);
  const Access<double> result(call.output().element);
  return {[=](const Buffers& buffers) {
    runs.for_each(buffers, [&](Run& run) {
      for (int64_t i = 0; i < run.count; ++i) run.values[i] /= run.scales[i];
      alignas(double) std::array<std::byte, sizeof run.values> rounded;
      quotient.store(rounded.data(), 0, run.count, run.values.data());
      quotient.load(rounded.data(), 0, run.count, run.values.data());
      for (int64_t i = 0; i < run.count; ++i) {
        run.values[i] = (std::isnan(run.values[i]) ? -INFINITY : std::rint(run.values[i])) + run.zero_points[i];
      }
      result.store(buffers.outputs[0], run.first, run.count, run.values.data());  // This saturates.
    });
  }};
}

Kernel dequantize(const Call& call) {
  const Runs runs(call, call.op->as<dfp::Dequantize>()->granularity);
  const Access<double> result(call.output().element);
  return {[=](const Buffers& buffers) {
    runs.for_each(buffers, [&](Run& run) {
      for (int64_t i = 0; i < run.count; ++i) run.values[i] = (run.values[i] - run.zero_points[i]) * run.scales[i];
      result.store(buffers.outputs[0], run.first, run.count, run.values.data());
    });
  }};
}

Kernel dynamic_range(const Call& call) {
  return {[count = call.input(0).element_count()](const Buffers& buffers) {
    float low = 0;
    float high = 0;
    for (const float x : std::span(buffers.input<float>(0), count)) {
      low = std::min(low, x);
      high = std::isnan(x) ? x : std::max(high, x);
    }
    std::tie(*buffers.output<float>(0), *buffers.output<uint8_t>(1)) = dfp::DynamicRange::levels(low, high);
  }};
}

}  // namespace

std::vector<KernelEntry> quantization_kernels() {
  return {{"quantize", quantize}, {"dequantize", dequantize}, {"dynamic_range", dynamic_range}};
}

}  // namespace mxflow::runtime::reference
