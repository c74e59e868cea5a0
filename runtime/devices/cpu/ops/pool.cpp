// Pooling, one output row at a time: where windows overlap, their rows are first combined whole into one line.
#include "dfp-format/core/ops/pool.h"

#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {
namespace {

// A plain sum of more floats than this loses too much, and the reference sums in double.
constexpr int64_t kMostTaps = 1 << 14;

// How many taps of the window at `position` lie before the end of the padding.
int64_t padded_taps(const dfp::WindowAxis& axis, int64_t position) {
  return std::min(axis.kernel, divide_up(axis.input + axis.pad_end - axis.source(position, 0), axis.dilation));
}

// `T` is float, or uint8_t for the maximum of either kind of bytes.
template <class T>
class PoolKernel {
 public:
  PoolKernel(const Call& call, const Volume& volume, const Target& target, Kernel& kernel)
      : kernels_(target.kernels),
        integer_kernels_(target.integer_kernels),
        flip_(call.output().element == ElementType::kInt8 ? kSignBit : 0),
        volume_(volume),
        channels_(call.output().dim(-1).number()),
        is_max_(call.op->as<dfp::Pool>()->function == dfp::PoolFunction::kMax),
        is_sum_(call.op->as<dfp::Pool>()->function == dfp::PoolFunction::kSum),
        counts_padding_(call.op->as<dfp::Pool>()->count_padding),
        rows_(call.output().element_count() / channels_ / volume.x.output, volume.x.output,
              static_cast<double>(call.output().element_count()) / static_cast<double>(channels_) *
                  static_cast<double>(divide_up(channels_, kernels_.lanes)) * static_cast<double>(volume.taps()),
              target.threads),
        starts_(kernel, volume.z.kernel * volume.y.kernel, target.threads),
        line_(kernel, volume.taps() > volume.x.kernel ? volume.x.input * channels_ : 0, target.threads),
        sources_(kernel, volume.taps(), target.threads),
        weights_(kernel, volume.taps(), target.threads) {}

  void operator()(const Buffers& buffers) const {
    rows_.run(buffers, [&](int64_t index, Range span, int thread) { run_span(buffers, index, span, thread); });
  }

 private:
  // The maximum of the listed sources, or their sum over `divisor`. They move on by `step` for each row of the result.
  void combine(const Buffers& buffers, int thread, int64_t count, int64_t divisor, int64_t step, T* result,
               int64_t rows, int64_t columns) const {
    const T** sources = sources_.in(buffers, thread);
    if constexpr (std::is_same_v<T, uint8_t>) {
      for (int64_t row = 0; row < rows; ++row) {
        integer_kernels_.maximum(sources, count, row * step, columns, flip_, result + row * columns);
      }
    } else {
      if (is_max_) return kernels_.maximum(sources, count, step, {result, columns, rows, columns});
      float* weights = weights_.in(buffers, thread);
      std::fill_n(weights, count, is_sum_ ? 1.0F : 1.0F / static_cast<float>(divisor));
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; row > 0 && i < count; ++i) sources[i] += step;
        kernels_.blend(sources, weights, count, columns, result + row * columns);
      }
    }
  }

  // The input rows that an output row is made from, and the divisor that an average still owes for them.
  struct Rows {
    std::span<const T*> starts;
    int64_t divisor;
  };

  Rows find_rows(const Buffers& buffers, const Volume::Row& row, Range span, int thread) const {
    const T** starts = starts_.in(buffers, thread);
    int64_t count = 0;
    for (int64_t tap_z = 0; tap_z < volume_.z.kernel; ++tap_z) {
      for (int64_t tap_y = 0; tap_y < volume_.y.kernel; ++tap_y) {
        const int64_t start = volume_.input_row(row, tap_z, tap_y);
        if (start >= 0) starts[count++] = buffers.input<T>(0) + start * channels_;
      }
    }
    const int64_t divisor = counts_padding_ ? padded_taps(volume_.z, row.z) * padded_taps(volume_.y, row.y) : count;
    const bool is_whole = span.size() == volume_.x.output;
    if (count < 2 || volume_.x.kernel <= volume_.x.stride || !is_whole)
      return {{starts, static_cast<size_t>(count)}, divisor};
    std::copy_n(starts, count, sources_.in(buffers, thread));
    combine(buffers, thread, count, divisor, 0, line_.in(buffers, thread), 1, volume_.x.input * channels_);
    starts[0] = line_.in(buffers, thread);
    return {{starts, 1}, 1};
  }

  void run_span(const Buffers& buffers, int64_t index, Range span, int thread) const {
    const dfp::WindowAxis& axis = volume_.x;
    const Rows rows = find_rows(buffers, volume_.row(index), span, thread);
    const T** sources = sources_.in(buffers, thread);
    for (int64_t x = span.begin; x < span.end;) {
      int64_t taps = 0;
      int64_t count = 0;
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        if (!axis.inside(axis.source(x, tap))) continue;
        ++taps;
        for (const T* start : rows.starts) sources[count++] = start + axis.source(x, tap) * channels_;
      }
      T* output = buffers.output<T>() + (index * axis.output + x) * channels_;
      // The outputs whose windows are whole are made together, and without a stride as one long pixel.
      const int64_t pixels = taps == axis.kernel && count > 0
                                 ? std::min(span.end - x, divide_up(axis.input - axis.source(x, taps - 1), axis.stride))
                                 : 1;
      if (count == 0) {
        std::fill_n(output, channels_, is_max_ ? static_cast<T>(std::numeric_limits<T>::lowest() + flip_) : T{0});
      } else {
        combine(buffers, thread, count, rows.divisor * (counts_padding_ ? padded_taps(axis, x) : taps),
                axis.stride * channels_, output, axis.stride == 1 ? 1 : pixels,
                (axis.stride == 1 ? pixels : 1) * channels_);
      }
      x += pixels;
    }
  }

  const Kernels& kernels_;
  const IntegerKernels& integer_kernels_;
  uint8_t flip_;
  Volume volume_;
  int64_t channels_;
  bool is_max_;
  bool is_sum_;
  bool counts_padding_;
  RowTasks rows_;
  ThreadScratch<const T*> starts_;
  ThreadScratch<T> line_;
  ThreadScratch<const T*> sources_;
  ThreadScratch<float> weights_;
};

}  // namespace

std::optional<Kernel> make_pool(const Call& call, const Target& target) {
  const dfp::Pool& pool = *call.op->as<dfp::Pool>();
  const bool is_bytes = dfp::is_byte(call.output().element);
  if ((call.output().element != ElementType::kFloat32 && !is_bytes) || pool.kernel.size() > kMostSpatialAxes ||
      dfp::element_count(pool.kernel) > kMostTaps) {
    return std::nullopt;
  }
  const std::vector<dfp::WindowAxis> axes = pool.axes(call.operands());
  Kernel kernel{.name = fmt::format("{} pool {}", dfp::enumerator_name(pool.function), describe_window(axes))};
  if (is_bytes) {
    kernel.name.insert(0, "int8 ");
    kernel.run = PoolKernel<uint8_t>(call, Volume(axes), target, kernel);
  } else {
    kernel.run = PoolKernel<float>(call, Volume(axes), target, kernel);
  }
  return kernel;
}

}  // namespace mxflow::runtime::cpu
