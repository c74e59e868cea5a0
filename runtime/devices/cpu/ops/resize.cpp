// Resizing along one or two neighbouring axes, with whole pixels after them.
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

std::optional<Plane> as_plane(const std::vector<dfp::ResizeAxis>& axes) {
  Plane plane;
  size_t end = axes.size();
  for (; end > 0 && reference::is_unchanged(axes[end - 1]); --end) plane.channels *= axes[end - 1].input;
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
  const std::optional<Plane> plane = as_plane(resize.geometry(call.operands()));
  if (!plane) return std::nullopt;
  reference::ResizeTaps y = reference::resize_taps(resize, plane->y);
  reference::ResizeTaps x = reference::resize_taps(resize, plane->x);
  if (!is_plain(y) || !is_plain(x) || (is_bytes && y.count * x.count > 1)) return std::nullopt;
  Kernel kernel{.name = fmt::format("resize {}", dfp::enumerator_name(resize.mode))};
  if (is_bytes) {
    kernel.run = pick_bytes(*plane, std::move(y), std::move(x), target.threads);
  } else {
    kernel.run = ResizeKernel(*plane, std::move(y), std::move(x), target, kernel);
  }
  return kernel;
}

}  // namespace mxflow::runtime::cpu
