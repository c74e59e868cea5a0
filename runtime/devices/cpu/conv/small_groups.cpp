// Convolution in groups that are no wider than a vector, as in RegNet and ResNeXt.
#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

const Packed* pack_small_groups(const ir::Node& node, const WeightShape& shape, WeightStore& store) {
  const dfp::Window& window = node.as<dfp::Conv>()->window;
  const ir::Value& weights = *node.input(1);
  const int64_t lanes = store.kernels.lanes;
  if (shape.groups == 1 || lanes % shape.columns != 0 || weights.type().dim(-2) != dfp::Dim(shape.columns) ||
      weights.type().dim(-3) != dfp::Dim(3) || (!window.strides.empty() && window.strides.back() > 2) ||
      (!window.dilations.empty() && window.dilations.back() > 1)) {
    return nullptr;
  }
  return store.share("small groups", {&weights}, {}, [&](WeightMemory& memory) {
    const int64_t channels = shape.groups * shape.columns;
    auto packed = std::make_unique<SmallGroupWeights>();
    packed->bytes = memory.keep<float>(round_up(channels, lanes) * shape.depth, [&](float* target) {
      const dfp::TensorPtr source = weights.load();
      for (int64_t channel = 0; channel < channels; channel += lanes) {
        for (int64_t row = 0; row < shape.depth; ++row, target += lanes) {
          const float* first = source->elements<float>().data() + row * channels + channel;
          std::fill(std::copy_n(first, std::min(lanes, channels - channel), target), target + lanes, 0.0F);
        }
      }
    });
    return packed;
  });
}

std::optional<Kernel> make_small_groups(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  Epilogue::Options options = Epilogue::after_window(call);
  options.adds_residual = false;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, options, target.kernels);
  if (!epilogue) return std::nullopt;

  const std::vector<dfp::WindowAxis> axes = call.op->as<dfp::Conv>()->axes(call.operands());
  const Volume volume(axes);
  const int64_t channels = call.output().dim(-1).number();
  const int64_t group = call.input(1).dim(-2).number();
  const int64_t outputs = call.output().element_count() / channels;
  const int64_t lanes = target.kernels.lanes;
  Kernel kernel{.name = fmt::format("conv {} in small groups", describe_window(axes))};
  const ThreadScratch<DepthwiseSource> lists(kernel, volume.z.kernel * volume.y.kernel, target.threads);
  const RowTasks rows(
      outputs / volume.x.output, volume.x.output,
      static_cast<double>(outputs * divide_up(channels, 2 * lanes)) * static_cast<double>(volume.taps() * group),
      target.threads);
  kernel.run = [=, epilogue = std::move(*epilogue), convolve = target.kernels.small_groups](const Buffers& buffers) {
    rows.run(buffers, [&](int64_t index, Range span, int thread) {
      DepthwiseSource* sources = lists.in(buffers, thread);
      const Range pixels{index * volume.x.output + span.begin, index * volume.x.output + span.end};
      SmallGroupsRow row{.sources = sources,
                         .channels = channels,
                         .group = group,
                         .depth = volume.taps() * group,
                         .input_width = volume.x.input,
                         .output_width = span.size(),
                         .stride = volume.x.stride,
                         .pad = -volume.x.source(span.begin, 0),
                         .bias = epilogue.bias(buffers),
                         .output = buffers.output<float>() + pixels.begin * channels,
                         .clamp = epilogue.clamp()};
      const Volume::Row position = volume.row(index);
      for (int64_t line = 0; line < volume.z.kernel * volume.y.kernel; ++line) {
        const int64_t start = volume.input_row(position, line / volume.y.kernel, line % volume.y.kernel);
        if (start < 0) continue;
        sources[row.source_count++] = {buffers.input<float>(0) + start * channels,
                                       buffers.input<float>(1) + line * volume.x.kernel * group * lanes};
      }
      convolve(row);
      epilogue.finish(buffers, pixels, {0, channels});
    });
  };
  return kernel;
}

}  // namespace mxflow::runtime::cpu
