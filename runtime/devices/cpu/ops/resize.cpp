// Resizing along one or two neighbouring axes, with whole pixels after them.
#include <cstring>

#include "runtime/devices/cpu/ops/operators.h"
#include "runtime/devices/reference/resize_taps.h"

namespace mxflow::runtime::cpu {
namespace {

// The tensor as [batches, y, x, channels].
struct Plane {
  int64_t batches = 1;
  dfp::ResizeAxis y{.input = 1, .output = 1};
  dfp::ResizeAxis x;
  int64_t channels = 1;
};

// An unchanged axis that follows a changed one is x, if it would make the channels too many.
std::optional<Plane> as_plane(const std::vector<dfp::ResizeAxis>& axes, int64_t most_channels) {
  Plane plane;
  size_t end = axes.size();
  for (; end > 0 && reference::is_unchanged(axes[end - 1]); --end) {
    const int64_t channels = plane.channels * axes[end - 1].input;
    if (channels > most_channels && end > 1 && !reference::is_unchanged(axes[end - 2])) break;
    plane.channels = channels;
  }
  if (end == 0) return std::nullopt;
  plane.x = axes[--end];
  if (end > 0) plane.y = axes[--end];
  for (; end > 0; --end) {
    if (!reference::is_unchanged(axes[end - 1])) return std::nullopt;
    plane.batches *= axes[end - 1].input;
  }
  return plane;
}

class ResizeKernel {
 public:
  ResizeKernel(const Plane& plane, reference::ResizeTaps y, reference::ResizeTaps x, const Target& target,
               Kernel& kernel)
      : kernels_(target.kernels),
        plane_(plane),
        y_(std::move(y)),
        x_(std::move(x)),
        rows_(plane.batches * plane.y.output,
              static_cast<double>(plane.batches * plane.y.output * plane.x.output) * (8 + plane.channels / 2.0),
              target.threads),
        sources_(kernel, std::max(y_.count, x_.count), target.threads),
        blended_(kernel, y_.count > 1 ? plane.x.input * plane.channels : 0, target.threads) {}

  void operator()(const Buffers& buffers) const {
    rows_.run(buffers, [&](Range range, int thread) {
      for (int64_t index = range.begin; index < range.end; ++index) run_row(buffers, index, thread);
    });
  }

 private:
  // Blends the input rows into one, and then the pixels along it.
  void run_row(const Buffers& buffers, int64_t index, int thread) const {
    const int64_t channels = plane_.channels;
    const int64_t row_floats = plane_.x.input * channels;
    dfp::count_work(y_.count * row_floats + x_.count * plane_.x.output * channels);
    const float* image = buffers.input<float>(0) + index / plane_.y.output * plane_.y.input * row_floats;
    const int64_t first_tap = index % plane_.y.output * y_.count;
    const float** sources = sources_.in(buffers, thread);
    const float* row = image + y_.indices[first_tap] * row_floats;
    if (y_.count > 1) {
      for (int64_t tap = 0; tap < y_.count; ++tap) sources[tap] = image + y_.indices[first_tap + tap] * row_floats;
      kernels_.blend(sources, &y_.weights[first_tap], y_.count, row_floats, blended_.in(buffers, thread));
      row = blended_.in(buffers, thread);
    }
    float* output = buffers.output<float>() + index * plane_.x.output * channels;
    if (channels == 1) {
      sample_floats(row, output);
      return;
    }
    for (int64_t x = 0; x < plane_.x.output; ++x, output += channels) {
      if (x_.count == 1) {
        std::copy_n(row + x_.indices[x] * channels, channels, output);
        continue;
      }
      for (int64_t tap = 0; tap < x_.count; ++tap) sources[tap] = row + x_.indices[x * x_.count + tap] * channels;
      kernels_.blend(sources, &x_.weights[x * x_.count], x_.count, channels, output);
    }
  }

  // For a channels-first tensor, whose pixels are too small to be worth a call each.
  void sample_floats(const float* row, float* output) const {
    const int64_t* index = x_.indices.data();
    if (x_.count == 1) {
      for (int64_t x = 0; x < plane_.x.output; ++x) output[x] = row[index[x]];
      return;
    }
    const float* weight = x_.weights.data();
    for (int64_t x = 0; x < plane_.x.output; ++x) {
      float sum = 0;
      for (int64_t tap = 0; tap < x_.count; ++tap, ++index, ++weight) {
        if (*weight != 0) sum += *weight * row[*index];
      }
      output[x] = sum;
    }
  }

  const Kernels& kernels_;
  Plane plane_;
  reference::ResizeTaps y_;
  reference::ResizeTaps x_;
  Tasks rows_;
  ThreadScratch<const float*> sources_;
  ThreadScratch<float> blended_;
};

// For pictures: bytes, with at most four channels. Rows are blended as floats, and a pixel is one short vector.
class PictureResizeKernel {
 public:
  static constexpr int64_t kMostChannels = 4;

  PictureResizeKernel(const Plane& plane, reference::ResizeTaps y, reference::ResizeTaps x, const Target& target,
                      Kernel& kernel)
      : kernels_(target.kernels),
        convert_(target.integer_kernels.convert),
        plane_(plane),
        y_(std::move(y)),
        x_(std::move(x)),
        row_bytes_(plane.x.input * plane.channels),
        rows_(plane.batches * plane.y.output,
              static_cast<double>(plane.batches * plane.y.output) *
                  (0.25 * y_.count * row_bytes_ + 3.0 * x_.count * plane.x.output),
              target.threads),
        floats_(kernel, 3 * (row_bytes_ + kMostChannels), target.threads),
        pixels_(kernel, plane.x.output * plane.channels + kMostChannels, target.threads) {}

  void operator()(const Buffers& buffers) const {
    rows_.run(buffers, [&](Range range, int thread) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        float* pixels = pixels_.in(buffers, thread);
        const float* row = blend_rows(buffers, index, floats_.in(buffers, thread));
        x_.count == 2 ? blend_pixels<2>(row, pixels) : blend_pixels<0>(row, pixels);
        const int64_t count = plane_.x.output * plane_.channels;
        convert_({.rows = 1,
                  .columns = count,
                  .source = {Conversion::Kind::kFloats, pixels},
                  .result = buffers.output<uint8_t>() + index * count,
                  .result_format = ByteFormat()});
      }
    });
  }

 private:
  const float* blend_rows(const Buffers& buffers, int64_t index, float* floats) const {
    dfp::count_work(y_.count * row_bytes_ + x_.count * plane_.x.output);
    const uint8_t* image = buffers.input<uint8_t>(0) + index / plane_.y.output * plane_.y.input * row_bytes_;
    const int64_t first = index % plane_.y.output * y_.count;
    float* sum = floats + row_bytes_ + kMostChannels;
    float* spare = sum + row_bytes_ + kMostChannels;
    kernels_.widen(image + y_.indices[first] * row_bytes_, row_bytes_, sum);
    for (int64_t tap = 1; tap < y_.count; ++tap) {
      kernels_.widen(image + y_.indices[first + tap] * row_bytes_, row_bytes_, floats);
      const std::array<const float*, 2> sources{sum, floats};
      const std::array weights{tap == 1 ? y_.weights[first] : 1, y_.weights[first + tap]};
      kernels_.blend(sources.data(), weights.data(), sources.size(), row_bytes_, spare);
      std::swap(sum, spare);
    }
    std::fill_n(sum + row_bytes_, kMostChannels, 0);
    return sum;
  }

  // It reads and writes past each pixel. `kTaps` is their number, or 0 for any.
  template <int64_t kTaps>
  void blend_pixels(const float* row, float* pixels) const {
    using Pixel = float __attribute__((vector_size(kMostChannels * sizeof(float))));
    const int64_t taps = kTaps != 0 ? kTaps : x_.count;
    const int64_t channels = plane_.channels;
    const int64_t* index = x_.indices.data();
    const float* weight = x_.weights.data();
    for (int64_t left = plane_.x.output; left > 0; --left, pixels += channels) {
      Pixel sum{};
#pragma GCC unroll 2
      for (int64_t tap = 0; tap < taps; ++tap) {
        Pixel source;
        std::memcpy(&source, row + *index++ * channels, sizeof source);
        sum += source * *weight++;
      }
      std::memcpy(pixels, &sum, sizeof sum);
    }
  }

  const Kernels& kernels_;
  void (*convert_)(const Conversion&);
  Plane plane_;
  reference::ResizeTaps y_;
  reference::ResizeTaps x_;
  int64_t row_bytes_;
  Tasks rows_;
  ThreadScratch<float> floats_;
  ThreadScratch<float> pixels_;
};

// For one tap along each axis.
std::function<void(const Buffers&)> pick_bytes(const Plane& plane, reference::ResizeTaps y, reference::ResizeTaps x,
                                               int threads) {
  const int64_t rows = plane.batches * plane.y.output;
  const Tasks tasks(rows, static_cast<double>(rows * plane.x.output) * (8 + plane.channels / 8.0), threads);
  return [=, y = std::move(y), x = std::move(x)](const Buffers& buffers) {
    tasks.run(buffers, [&](Range range, int) {
      uint8_t* output = buffers.output<uint8_t>() + range.begin * plane.x.output * plane.channels;
      for (int64_t index = range.begin; index < range.end; ++index) {
        const int64_t row = index / plane.y.output * plane.y.input + y.indices[index % plane.y.output];
        for (const int64_t pixel : x.indices) {
          output = std::copy_n(buffers.input<uint8_t>(0) + (row * plane.x.input + pixel) * plane.channels,
                               plane.channels, output);
        }
      }
    });
  };
}

// A single tap is copied, so its weight must be 1.
bool is_plain(const reference::ResizeTaps& taps) {
  const auto is_one = [](float weight) { return weight == 1; };
  return taps.outside.empty() && (taps.count > 1 || std::all_of(taps.weights.begin(), taps.weights.end(), is_one));
}

}  // namespace

std::optional<Kernel> make_resize(const Call& call, const Target& target) {
  const bool is_bytes = dfp::is_byte(call.output().element);
  if (call.output().element != ElementType::kFloat32 && !is_bytes) return std::nullopt;
  const dfp::Resize& resize = *call.op->as<dfp::Resize>();
  const bool may_be_picture = call.output().element == ElementType::kUint8 && resize.mode != dfp::ResizeMode::kNearest;
  const std::optional<Plane> plane =
      as_plane(resize.geometry(call.operands()), may_be_picture ? PictureResizeKernel::kMostChannels : INT64_MAX);
  if (!plane) return std::nullopt;
  reference::ResizeTaps y = reference::resize_taps(resize, plane->y);
  reference::ResizeTaps x = reference::resize_taps(resize, plane->x);
  const bool blends_bytes = is_bytes && y.count * x.count > 1;
  const bool is_picture = may_be_picture && plane->channels <= PictureResizeKernel::kMostChannels;
  if (!is_plain(y) || !is_plain(x) || (blends_bytes && !is_picture)) return std::nullopt;
  Kernel kernel{.name = fmt::format("resize {}", dfp::enumerator_name(resize.mode))};
  if (blends_bytes) {
    kernel.run = PictureResizeKernel(*plane, std::move(y), std::move(x), target, kernel);
  } else if (is_bytes) {
    kernel.run = pick_bytes(*plane, std::move(y), std::move(x), target.threads);
  } else {
    kernel.run = ResizeKernel(*plane, std::move(y), std::move(x), target, kernel);
  }
  return kernel;
}

}  // namespace mxflow::runtime::cpu
