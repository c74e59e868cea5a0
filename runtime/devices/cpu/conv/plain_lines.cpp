// The plain convolution of single lines of outputs.
#include "runtime/devices/cpu/conv/plain_lines.h"

namespace mxflow::runtime::cpu {
namespace {

// Four register tiles.
constexpr int64_t kMostPixels = 24;

}  // namespace

PlainLines::PlainLines(const Convolution& conv, const Target& target, Kernel& kernel)
    : kernels_(target.kernels),
      volume_(conv.volume),
      shape_(conv.weights),
      weights_(*target.weights),
      narrow_kernels_(target.narrow_kernels),
      zeros_(shape_.groups * shape_.depth / volume_.taps()),
      pointers_(kernel, volume_.taps() * kMostPixels, target.threads),
      widened_(kernel, weights_.narrow() != nullptr ? (shape_.depth + kMostWordRows) * kernels_.panel_width : 0,
               target.threads) {}

const float* PlainLines::weights_of(const Buffers& buffers, const PanelLayout::Panel& panel, int thread) const {
  const NarrowMatrix* narrow = weights_.narrow();
  if (narrow == nullptr) return weights_.panels() + panel.offset;
  float* widened = widened_.in(buffers, thread);
  narrow_kernels_.of(narrow->coding)
      .widen(*narrow, panel_at(*narrow, weights_.bytes, panel.column, kernels_.panel_width), 0, shape_.depth,
             panel.width, widened);
  return widened;
}

void PlainLines::find_inputs(const float* input, int64_t first_pixel, int64_t count, const float** pointers) const {
  const Volume::Row output = volume_.row(first_pixel / volume_.x.output);
  const int64_t first = first_pixel % volume_.x.output;
  for (int64_t line = 0; line < volume_.z.kernel * volume_.y.kernel; ++line) {
    const int64_t row = volume_.input_row(output, line / volume_.y.kernel, line % volume_.y.kernel);
    for (int64_t tap = 0; tap < volume_.x.kernel; ++tap) {
      for (int64_t index = 0; index < count; ++index) {
        const int64_t x = volume_.x.source(first + index * volume_.x.dilation, tap);
        *pointers++ = row >= 0 && volume_.x.inside(x) ? input + (row + x) * std::ssize(zeros_) : zeros_.data();
      }
    }
  }
}

void PlainLines::run(const Buffers& buffers, const Epilogue& epilogue, Range pixels, const PanelLayout::Panel& panel,
                     const float* weights, int thread) const {
  const float* bias = epilogue.bias(buffers);
  const float* residual = epilogue.residual(buffers);
  const float** pointers = pointers_.in(buffers, thread);
  const int64_t columns = shape_.groups * shape_.columns;
  const int64_t depth = shape_.depth / volume_.taps();
  for (int64_t done = 0, count = 0; done < pixels.size(); done += count) {
    const int64_t pixel = pixels.begin + done * volume_.x.dilation;
    const int64_t left_in_row = divide_up(volume_.x.output - pixel % volume_.x.output, volume_.x.dilation);
    count = std::min({kMostPixels, pixels.size() - done, left_in_row});
    const int64_t corner = pixel * columns + panel.column;
    find_inputs(buffers.input<float>(0), pixel, count, pointers);
    kernels_.gemm({.rows = count,
                   .columns = panel.columns,
                   .taps = volume_.taps(),
                   .depth = depth,
                   .inputs = pointers,
                   .tap_stride = count,
                   .input_offset = panel.group * depth,
                   .weights = weights,
                   .output = buffers.output<float>() + corner,
                   .output_stride = volume_.x.dilation * columns,
                   .start = bias != nullptr ? bias + panel.column : nullptr,
                   .residual = residual != nullptr ? residual + corner : nullptr,
                   .clamp = epilogue.clamp()});
  }
}

}  // namespace mxflow::runtime::cpu
