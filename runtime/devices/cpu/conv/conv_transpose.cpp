// Transposed convolution by phases: the outputs that lie a stride apart take the same taps, and make one product.
#include <vector>

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kTilesInBlock = 8;

// The input that a tap carries to an output, or a number that is no input. In a transposed axis, `output` is the
// input's size. Nothing if the tap never reaches that output's phase.
std::optional<int64_t> input_for(const dfp::WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t distance = output + axis.pad_begin - tap * axis.dilation;
  return distance % axis.stride == 0 ? std::optional(distance / axis.stride) : std::nullopt;
}

bool is_input(const dfp::WindowAxis& axis, std::optional<int64_t> index) {
  return index && *index >= 0 && *index < axis.output;
}

// A unit of work is a block of one output row, times a run of panels.
class TransposeKernel {
 public:
  TransposeKernel(const Convolution& conv, Epilogue epilogue, const Target& target, Kernel& kernel)
      : kernels_(target.kernels),
        epilogue_(std::move(epilogue)),
        volume_(conv.volume),
        shape_(conv.weights),
        layout_(shape_, kernels_),
        weights_(target.weights->panels()),
        run_(shape_.depth / volume_.taps()),
        strides_(divide_up(volume_.x.input, volume_.x.stride)),
        row_blocks_(divide_up(strides_, kTilesInBlock * kernels_.tile_rows)),
        blocks_(conv.batch * volume_.z.input * volume_.y.input * row_blocks_),
        column_blocks_(std::min(layout_.panels(), divide_up(4 * target.threads, blocks_))),
        zeros_(run_ * shape_.groups),
        taps_(kernel, volume_.taps(), target.threads),
        pointers_(kernel, volume_.taps() * kTilesInBlock * kernels_.tile_rows, target.threads),
        units_(blocks_ * column_blocks_,
               static_cast<double>(conv.batch * volume_.z.output * volume_.y.output * volume_.x.output) *
                   static_cast<double>(layout_.floats()) / (2.0 * kernels_.lanes),
               target.threads) {}

  void operator()(const Buffers& buffers) const {
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(buffers, unit, thread);
    });
  }

 private:
  void run_unit(const Buffers& buffers, int64_t unit, int thread) const {
    const Range panels = part_of(layout_.panels(), column_blocks_, unit % column_blocks_);
    const int64_t row = unit / column_blocks_ / row_blocks_;
    const Range strides = part_of(strides_, row_blocks_, unit / column_blocks_ % row_blocks_);
    const int64_t stride = volume_.x.stride;
    const Range span{strides.begin * stride, std::min(strides.end * stride, volume_.x.input)};
    for (int64_t x = span.begin; x < std::min(span.begin + stride, span.end); ++x) {
      const int64_t count = divide_up(span.end - x, stride);
      dfp::count_work(volume_.taps());
      const int64_t taps = find_taps(buffers, row, x, count, thread);
      for (int64_t index = panels.begin; index < panels.end; ++index) {
        run_panel(buffers, row * volume_.x.input + x, count, taps, layout_.panel(index), thread);
      }
    }
    const PanelLayout::Panel last = layout_.panel(panels.end - 1);
    epilogue_.finish(buffers, {row * volume_.x.input + span.begin, row * volume_.x.input + span.end},
                     {layout_.panel(panels.begin).column, last.column + last.columns});
  }

  // Lists the taps that reach `count` outputs of a row from `x` on, with their inputs. Returns how many there are.
  int64_t find_taps(const Buffers& buffers, int64_t row, int64_t x, int64_t count, int thread) const {
    const dfp::WindowAxis& along = volume_.x;
    const int64_t channels = run_ * shape_.groups;
    const float** pointers = pointers_.in(buffers, thread);
    int64_t found = 0;
    for (int64_t outer = 0; outer < volume_.z.kernel * volume_.y.kernel; ++outer) {
      const std::optional<int64_t> z =
          input_for(volume_.z, row / volume_.y.input % volume_.z.input, outer / volume_.y.kernel);
      const std::optional<int64_t> y = input_for(volume_.y, row % volume_.y.input, outer % volume_.y.kernel);
      if (!is_input(volume_.z, z) || !is_input(volume_.y, y)) continue;
      const int64_t batch = row / volume_.y.input / volume_.z.input;
      const float* input =
          buffers.input<float>(0) + ((batch * volume_.z.output + *z) * volume_.y.output + *y) * along.output * channels;
      for (int64_t tap = 0; tap < along.kernel; ++tap) {
        const std::optional<int64_t> first = input_for(along, x, tap);
        if (!first) continue;
        taps_.in(buffers, thread)[found++] = outer * along.kernel + tap;
        for (int64_t i = *first; i < *first + count; ++i) {
          *pointers++ = is_input(along, i) ? input + i * channels : zeros_.data();
        }
      }
    }
    return found;
  }

  // Without any tap, one product of no depth still writes the bias.
  void run_panel(const Buffers& buffers, int64_t pixel, int64_t count, int64_t taps, const PanelLayout::Panel& panel,
                 int thread) const {
    const int64_t columns = shape_.groups * shape_.columns;
    const int64_t corner = pixel * columns + panel.column;
    const float* bias = epilogue_.bias(buffers);
    const float* residual = epilogue_.residual(buffers);
    GemmBlock block{.rows = count,
                    .columns = panel.columns,
                    .taps = std::min<int64_t>(taps, 1),
                    .depth = run_,
                    .input_offset = panel.group * run_,
                    .output = buffers.output<float>() + corner,
                    .output_stride = volume_.x.stride * columns,
                    .start = bias != nullptr ? bias + panel.column : nullptr};
    for (int64_t index = 0; index == 0 || index < taps; ++index) {
      block.inputs = pointers_.in(buffers, thread) + index * count;
      block.weights = weights_ + panel.offset + (taps > 0 ? taps_.in(buffers, thread)[index] : 0) * run_ * panel.width;
      if (index + 1 >= taps) {
        block.residual = residual != nullptr ? residual + corner : nullptr;
        block.clamp = epilogue_.clamp();
      }
      (shape_.by_column ? kernels_.dots : kernels_.gemm)(block);
      block.start = block.output;
      block.start_stride = block.output_stride;
    }
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  Volume volume_;  // Of the convolution that this is the transpose of.
  WeightShape shape_;
  PanelLayout layout_;
  const float* weights_;
  int64_t run_;      // Input channels in a group.
  int64_t strides_;  // In an output row.
  int64_t row_blocks_;
  int64_t blocks_;
  int64_t column_blocks_;
  std::vector<float> zeros_;
  ThreadScratch<int64_t> taps_;
  ThreadScratch<const float*> pointers_;
  Tasks units_;
};

}  // namespace

std::optional<WeightShape> conv_transpose_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                       const Kernels& kernels) {
  return window_weight_shape(op.as<dfp::ConvTranspose>()->groups, weights, kernels);
}

std::optional<Kernel> make_conv_transpose(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  if (target.weights == nullptr) return std::nullopt;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(call), target.kernels);
  if (!epilogue) return std::nullopt;
  const std::vector<dfp::WindowAxis> axes = call.op->as<dfp::ConvTranspose>()->axes(call.operands());
  const Convolution conv{Volume(axes), call.output().dim(0).number(),
                         *conv_transpose_weight_shape(*call.op, call.input(1), target.kernels)};
  Kernel kernel{.name = "transposed conv " + describe_window(axes)};
  kernel.run = TransposeKernel(conv, std::move(*epilogue), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
