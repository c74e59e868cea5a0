// Depthwise convolution, by rows of the output.
#include "dfp-format/ops/linear.h"
#include "runtime/devices/cpu/epilogue.h"
#include "runtime/devices/cpu/operators.h"
#include "runtime/devices/cpu/volume.h"

namespace mxflow::runtime::cpu {

std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const int64_t channels = call.output().dim(-1).number();
  std::optional<Epilogue> epilogue = Epilogue::match(
      calls,
      {.columns = channels, .bias = call.has(2) ? std::optional<size_t>(2) : std::nullopt, .adds_residual = false},
      target.kernels);
  if (!epilogue) return std::nullopt;

  const std::vector<dfp::WindowAxis> axes = call.op->as<dfp::Conv>()->axes(call.operands());
  const Volume volume(axes);
  const int64_t elements = call.output().element_count();
  Kernel kernel{.name = "depthwise " + describe_window(axes)};
  const ThreadScratch<DepthwiseSource> lists(kernel, volume.z.kernel * volume.y.kernel, target.threads);
  const Tasks rows(elements / channels / volume.x.output,
                   static_cast<double>(elements) * static_cast<double>(volume.taps()) / target.kernels.lanes,
                   target.threads);

  kernel.run = [=, epilogue = std::move(*epilogue), depthwise = target.kernels.depthwise](const Buffers& buffers) {
    rows.run(buffers, [&](Range range, int thread) {
      DepthwiseSource* sources = lists.in(buffers, thread);
      DepthwiseRow row{.sources = sources,
                       .channels = channels,
                       .input_width = volume.x.input,
                       .output_width = volume.x.output,
                       .kernel_width = volume.x.kernel,
                       .stride = volume.x.stride,
                       .dilation = volume.x.dilation,
                       .pad = volume.x.pad_begin,
                       .bias = epilogue.bias(buffers),
                       .clamp = epilogue.clamp()};
      for (int64_t index = range.begin; index < range.end; ++index) {
        const Volume::Row position = volume.row(index);
        const float* weights = buffers.input<float>(1);
        row.source_count = 0;
        for (int64_t tap_z = 0; tap_z < volume.z.kernel; ++tap_z) {
          for (int64_t tap_y = 0; tap_y < volume.y.kernel; ++tap_y, weights += volume.x.kernel * channels) {
            const int64_t start = volume.input_row(position, tap_z, tap_y);
            if (start >= 0) sources[row.source_count++] = {buffers.input<float>(0) + start * channels, weights};
          }
        }
        const Range pixels{index * volume.x.output, (index + 1) * volume.x.output};
        row.output = buffers.output<float>() + pixels.begin * channels;
        depthwise(row);
        epilogue.finish(buffers, pixels, {0, channels});
      }
    });
  };
  return kernel;
}

}  // namespace mxflow::runtime::cpu
