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
      layout_(shape_, kernels_),
      weights_(target.weights->panels()),
      zeros_(shape_.depth / volume_.taps()),
      pointers_(kernel, volume_.taps() * kMostPixels, target.threads) {}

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

void PlainLines::run(const Buffers& buffers, const Epilogue& epilogue, Range pixels, int64_t panel_index,
                     int thread) const {
  const PanelLayout::Panel panel = layout_.panel(panel_index);
  const float* bias = epilogue.bias(buffers);
  const float* residual = epilogue.residual(buffers);
  const float** pointers = pointers_.in(buffers, thread);
  for (int64_t done = 0, count = 0; done < pixels.size(); done += count) {
    const int64_t pixel = pixels.begin + done * volume_.x.dilation;
    const int64_t left_in_row = divide_up(volume_.x.output - pixel % volume_.x.output, volume_.x.dilation);
    count = std::min({kMostPixels, pixels.size() - done, left_in_row});
    const int64_t corner = pixel * shape_.columns + panel.column;
    find_inputs(buffers.input<float>(0), pixel, count, pointers);
    kernels_.gemm({.rows = count,
                   .columns = panel.columns,
                   .taps = volume_.taps(),
                   .depth = std::ssize(zeros_),
                   .inputs = pointers,
                   .tap_stride = count,
                   .weights = weights_ + panel.offset,
                   .output = buffers.output<float>() + corner,
                   .output_stride = volume_.x.dilation * shape_.columns,
                   .start = bias != nullptr ? bias + panel.column : nullptr,
                   .residual = residual != nullptr ? residual + corner : nullptr,
                   .clamp = epilogue.clamp()});
  }
}

}  // namespace mxflow::runtime::cpu
