// Pooling, one output pixel at a time from the list of its window's pixels.
#include "dfp-format/ops/pool.h"

#include "runtime/devices/cpu/operators.h"
#include "runtime/devices/cpu/volume.h"

namespace mxflow::runtime::cpu {
namespace {

// A plain sum of more floats than this loses too much, and the reference sums in double.
constexpr int64_t kMostTaps = 1 << 14;

// How many taps of the window at `position` lie before the end of the padding.
int64_t padded_taps(const dfp::WindowAxis& axis, int64_t position) {
  return std::min(axis.kernel, divide_up(axis.input + axis.pad_end - axis.source(position, 0), axis.dilation));
}

class PoolKernel {
 public:
  PoolKernel(const Call& call, const Volume& volume, const Target& target, Kernel& kernel)
      : kernels_(target.kernels),
        volume_(volume),
        channels_(call.output().dim(-1).number()),
        is_max_(call.op->as<dfp::Pool>()->function == dfp::PoolFunction::kMax),
        is_sum_(call.op->as<dfp::Pool>()->function == dfp::PoolFunction::kSum),
        counts_padding_(call.op->as<dfp::Pool>()->count_padding),
        rows_(call.output().element_count() / channels_ / volume.x.output,
              static_cast<double>(call.output().element_count()) * static_cast<double>(volume.taps()) / kernels_.lanes,
              target.threads),
        input_rows_(kernel, volume.z.kernel * volume.y.kernel, target.threads),
        sources_(kernel, volume.taps(), target.threads),
        weights_(kernel, volume.taps(), target.threads) {}

  void operator()(const Buffers& buffers) const {
    rows_.run(buffers, [&](Range range, int thread) {
      for (int64_t index = range.begin; index < range.end; ++index) run_row(buffers, index, thread);
    });
  }

 private:
  void run_row(const Buffers& buffers, int64_t index, int thread) const {
    const Volume::Row row = volume_.row(index);
    const float** input_rows = input_rows_.in(buffers, thread);
    int64_t row_count = 0;
    for (int64_t tap_z = 0; tap_z < volume_.z.kernel; ++tap_z) {
      for (int64_t tap_y = 0; tap_y < volume_.y.kernel; ++tap_y) {
        const int64_t start = volume_.input_row(row, tap_z, tap_y);
        if (start >= 0) input_rows[row_count++] = buffers.input<float>(0) + start * channels_;
      }
    }
    const float** sources = sources_.in(buffers, thread);
    float* output = buffers.output<float>() + index * volume_.x.output * channels_;
    for (int64_t x = 0; x < volume_.x.output; ++x, output += channels_) {
      int64_t count = 0;
      for (int64_t tap = 0; tap < volume_.x.kernel; ++tap) {
        const int64_t source = volume_.x.source(x, tap);
        if (!volume_.x.inside(source)) continue;
        for (int64_t i = 0; i < row_count; ++i) sources[count++] = input_rows[i] + source * channels_;
      }
      if (count == 0) {
        std::fill_n(output, channels_, is_max_ ? std::numeric_limits<float>::lowest() : 0.0F);
      } else if (is_max_) {
        kernels_.maximum(sources, count, channels_, output);
      } else {
        const int64_t divisor =
            counts_padding_ ? padded_taps(volume_.z, row.z) * padded_taps(volume_.y, row.y) * padded_taps(volume_.x, x)
                            : count;
        float* weights = weights_.in(buffers, thread);
        std::fill_n(weights, count, is_sum_ ? 1.0F : 1.0F / static_cast<float>(divisor));
        kernels_.blend(sources, weights, count, channels_, output);
      }
    }
  }

  const Kernels& kernels_;
  Volume volume_;
  int64_t channels_;
  bool is_max_;
  bool is_sum_;
  bool counts_padding_;
  Tasks rows_;
  ThreadScratch<const float*> input_rows_;
  ThreadScratch<const float*> sources_;
  ThreadScratch<float> weights_;
};

}  // namespace

std::optional<Kernel> make_pool(const Call& call, const Target& target) {
  const dfp::Pool& pool = *call.op->as<dfp::Pool>();
  if (call.output().element != ElementType::kFloat32 || pool.kernel.size() > kMostSpatialAxes ||
      dfp::element_count(pool.kernel) > kMostTaps) {
    return std::nullopt;
  }
  const std::vector<dfp::WindowAxis> axes = pool.axes(call.operands());
  Kernel kernel{.name = fmt::format("{} pool {}", dfp::enumerator_name(pool.function), describe_window(axes))};
  kernel.run = PoolKernel(call, Volume(axes), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
