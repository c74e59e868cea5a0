// A bottleneck's first convolution, one slice at a time.
#include "runtime/devices/cpu/bottleneck/expansion.h"

#include "runtime/devices/cpu/conv/conv.h"

namespace mxflow::runtime::cpu {

Expansion::Expansion(Product product, Epilogue epilogue, const Target& target, Kernel& kernel)
    : product_(std::move(product)),
      epilogue_(std::move(epilogue)),
      gemm_(target.kernels.gemm),
      panel_width_(target.kernels.panel_width),
      most_rows_(most_block_rows(target.kernels)),
      pointers_(kernel, most_rows_ * product_.taps, target.threads),
      patches_(kernel, product_.patch_floats, target.threads) {}

std::optional<Expansion> Expansion::of(std::span<const Call> calls, const Target& target, Kernel& kernel) {
  Epilogue::Options options = Epilogue::after_window(calls[0]);
  options.adds_residual = false;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, options, target.kernels);
  if (!epilogue) return std::nullopt;
  return Expansion(product_of_conv(calls[0], target.kernels), std::move(*epilogue), target, kernel);
}

void Expansion::run(const Buffers& buffers, const Block& result, int64_t first_pixel, const PanelLayout::Panel& slice,
                    int thread) const {
  const float* bias = epilogue_.bias(buffers);
  const float** pointers = pointers_.in(buffers, thread);
  const int64_t most =
      result.rows <= most_rows_ ? most_rows_ : divide_up(result.rows, divide_up(result.rows, most_rows_));
  for (int64_t done = 0; done < result.rows; done += most) {
    const Block block{result.data + done * result.row_stride, result.row_stride, std::min(most, result.rows - done),
                      slice.columns};
    const int64_t first = first_pixel + done;
    product_.find_inputs(buffers, {first, first + block.rows}, pointers, patches_.in(buffers, thread));
    for (int64_t column = 0; column < slice.columns; column += panel_width_) {
      gemm_({.rows = block.rows,
             .columns = std::min(panel_width_, slice.columns - column),
             .taps = product_.taps,
             .depth = product_.weights.depth / product_.taps,
             .inputs = pointers,
             .tap_stride = block.rows,
             .places = product_.places.empty() ? nullptr : product_.places.data(),
             .weights = buffers.input<float>(1) + slice.offset + column * product_.weights.depth,
             .output = block.data + column,
             .output_stride = block.row_stride,
             .start = bias != nullptr ? bias + slice.column + column : nullptr,
             .clamp = epilogue_.clamp()});
    }
    epilogue_.finish_in(buffers, block, first, slice.column);
  }
}

}  // namespace mxflow::runtime::cpu
