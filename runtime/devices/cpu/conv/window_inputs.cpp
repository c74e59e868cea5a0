// The two ways in which a convolution's product finds its inputs: by a pointer for each tap, or in padded lines.
#include "runtime/devices/cpu/conv/window_inputs.h"

namespace mxflow::runtime::cpu {
namespace {

// With so few channels, as in a network's first layer, a tap is too short to be worth a pointer.
constexpr int64_t kMostChannelsInLines = 8;

// Calls `visit(row, span, done)` for each output row's share of the pixels, of which `done` came before it.
template <class Visit>
void for_each_span(const Volume& volume, Range pixels, const Visit& visit) {
  const int64_t width = volume.x.output;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const Range span{pixel % width, std::min(width, pixel % width + pixels.end - pixel)};
    visit(volume.row(pixel / width), span, pixel - pixels.begin);
    pixel += span.size();
  }
}

// Points each tap of each output pixel at its input, or at zeros where it falls into the padding.
class TapPointers {
 public:
  TapPointers(const Volume& volume, int64_t channels) : volume_(volume), channels_(channels), zeros_(channels) {}

  void operator()(const Buffers& buffers, Range pixels, const float** pointers, float* /*patches*/) const {
    for_each_span(volume_, pixels, [&](const Volume::Row& row, Range span, int64_t done) {
      const float** list = pointers + done;
      for (int64_t tap = 0; tap < volume_.z.kernel * volume_.y.kernel; ++tap) {
        const int64_t start = volume_.input_row(row, tap / volume_.y.kernel, tap % volume_.y.kernel);
        for (int64_t tap_x = 0; tap_x < volume_.x.kernel; ++tap_x, list += pixels.size()) {
          if (start < 0) {
            std::fill_n(list, span.size(), zeros_.data());
          } else {
            point_along(buffers.input<float>(0) + start * channels_, span, tap_x, list);
          }
        }
      }
    });
  }

 private:
  void point_along(const float* input, Range span, int64_t tap, const float** list) const {
    const dfp::WindowAxis axis = volume_.x;
    const int64_t channels = channels_;
    const float* zeros = zeros_.data();
    for (int64_t x = axis.source(span.begin, tap), i = 0; i < span.size(); ++i, x += axis.stride) {
      list[i] = axis.inside(x) ? input + x * channels : zeros;
    }
  }

  Volume volume_;
  int64_t channels_;
  std::vector<float> zeros_;
};

// Copies what a block reads, padding included, into one line for each row of the window. Every pixel then finds its
// whole window at the same places from one pointer.
class PaddedLines {
 public:
  PaddedLines(const Volume& volume, int64_t channels, int64_t most_pixels) : volume_(volume), channels_(channels) {
    const int64_t spans = std::min(most_pixels, most_pixels / volume.x.output + 2);
    // An odd number of cache lines apart, the lines fall into different sets.
    pitch_ = (divide_up((most_pixels * volume.x.stride + spans * volume.x.kernel) * channels, kLineFloats) | 1) *
             kLineFloats;
  }

  int64_t floats() const { return lines() * pitch_; }

  dfp::Ints places() const {
    dfp::Ints places;
    for (int64_t line = 0; line < lines(); ++line) {
      for (int64_t i = 0; i < volume_.x.kernel * channels_; ++i) places.push_back(line * pitch_ + i);
    }
    return places;
  }

  void operator()(const Buffers& buffers, Range pixels, const float** pointers, float* patches) const {
    const dfp::WindowAxis& axis = volume_.x;
    for_each_span(volume_, pixels, [&](const Volume::Row& row, Range span, int64_t done) {
      const Range read{axis.source(span.begin, 0), axis.source(span.end - 1, axis.kernel)};
      const Range inside{std::max<int64_t>(read.begin, 0), std::min(read.end, axis.input)};
      for (int64_t line = 0; line < lines(); ++line) {
        const int64_t start = volume_.input_row(row, line / volume_.y.kernel, line % volume_.y.kernel);
        float* target = patches + line * pitch_;
        float* const end = target + read.size() * channels_;
        if (start >= 0 && inside.size() > 0) {
          target = std::fill_n(target, (inside.begin - read.begin) * channels_, 0.0F);
          target = std::copy_n(buffers.input<float>(0) + (start + inside.begin) * channels_, inside.size() * channels_,
                               target);
        }
        std::fill(target, end, 0.0F);
      }
      const int64_t step = axis.stride * channels_;
      for (int64_t i = 0; i < span.size(); ++i) pointers[done + i] = patches + i * step;
      patches += read.size() * channels_;
    });
  }

 private:
  int64_t lines() const { return volume_.z.kernel * volume_.y.kernel; }

  Volume volume_;
  int64_t channels_;
  int64_t pitch_;
};

}  // namespace

void find_window_inputs(Product& product, const Volume& volume, int64_t channels, const Kernels& kernels) {
  if (channels > kMostChannelsInLines || product.weights.groups > 1 || product.weights.by_column ||
      volume.taps() == 1 || volume.x.dilation > 1 || volume.x.stride > volume.x.kernel) {
    product.taps = volume.taps();
    product.find_inputs = TapPointers(volume, channels);
    return;
  }
  const PaddedLines lines(volume, channels, std::min(product.rows, most_block_rows(kernels)));
  product.find_inputs = lines;
  product.patch_floats = lines.floats();
  product.places = lines.places();
}

}  // namespace mxflow::runtime::cpu
