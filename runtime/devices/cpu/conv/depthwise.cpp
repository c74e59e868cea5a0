// Depthwise convolution, by rows of the output.
#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/gemm/epilogue.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {
namespace {

// The outputs that lie a dilation apart are an undilated convolution of the inputs that do, and so share their loads.
void run_phases(void (*depthwise)(const DepthwiseRow&), const DepthwiseRow& whole) {
  const int64_t phases = whole.dilation;
  DepthwiseRow row = whole;
  row.dilation = 1;
  row.pitch = phases * whole.channels;
  for (int64_t phase = 0; phase < phases; ++phase) {
    row.pad = divide_up(std::max<int64_t>(whole.pad - phase, 0), phases);
    const int64_t first = phase - whole.pad + row.pad * phases;
    row.input_offset = first * whole.channels;
    row.input_width = divide_up(std::max<int64_t>(whole.input_width - first, 0), phases);
    row.output = whole.output + phase * whole.channels;
    row.output_width = divide_up(whole.output_width - phase, phases);
    depthwise(row);
  }
}

}  // namespace

std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const int64_t channels = call.output().dim(-1).number();
  Epilogue::Options options = Epilogue::after_window(call);
  options.adds_residual = false;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, options, target.kernels);
  if (!epilogue) return std::nullopt;

  const std::vector<dfp::WindowAxis> axes = call.op->as<dfp::Conv>()->axes(call.operands());
  const Volume volume(axes);
  const int64_t outputs = call.output().element_count() / channels;
  const int64_t vectors = outputs * divide_up(channels, target.kernels.lanes);
  Kernel kernel{.name = "depthwise " + describe_window(axes)};
  const ThreadScratch<DepthwiseSource> lists(kernel, volume.z.kernel * volume.y.kernel, target.threads);
  const RowTasks rows(outputs / volume.x.output, volume.x.output,
                      static_cast<double>(vectors) * static_cast<double>(volume.taps()), target.threads);

  // Where each input channel makes several outputs, it is first repeated for each of them.
  const int64_t inputs = call.input(0).element_count();
  const int64_t repeats = channels / call.input(0).dim(-1).number();
  const ThreadScratch<float> repeated(kernel, repeats > 1 ? inputs * repeats : 0, 1);
  const Tasks repeating(repeats > 1 ? inputs : 0, static_cast<double>(inputs * repeats), target.threads);
  // Shorter phases would leave most of the kernel's run of outputs empty.
  const bool by_phases = volume.x.stride == 1 && volume.x.dilation > 1 && volume.x.output >= 5 * volume.x.dilation;
  kernel.run = [=, epilogue = std::move(*epilogue), depthwise = target.kernels.depthwise](const Buffers& buffers) {
    const float* input = repeats > 1 ? repeated.in(buffers, 0) : buffers.input<float>(0);
    repeating.run(buffers, [&](Range range, int) {
      const float* source = buffers.input<float>(0);
      float* copies = repeated.in(buffers, 0);
      for (int64_t copy = 0; copy < repeats; ++copy) {
        for (int64_t i = range.begin; i < range.end; ++i) copies[i * repeats + copy] = source[i];
      }
    });
    rows.run(buffers, [&](int64_t index, Range span, int thread) {
      DepthwiseSource* sources = lists.in(buffers, thread);
      const Range pixels{index * volume.x.output + span.begin, index * volume.x.output + span.end};
      DepthwiseRow row{.sources = sources,
                       .channels = channels,
                       .pitch = channels,
                       .input_width = volume.x.input,
                       .output_width = span.size(),
                       .kernel_width = volume.x.kernel,
                       .stride = volume.x.stride,
                       .dilation = volume.x.dilation,
                       .pad = -volume.x.source(span.begin, 0),
                       .bias = epilogue.bias(buffers),
                       .output = buffers.output<float>() + pixels.begin * channels,
                       .clamp = epilogue.clamp()};
      const Volume::Row position = volume.row(index);
      const float* weights = buffers.input<float>(1);
      for (int64_t tap_z = 0; tap_z < volume.z.kernel; ++tap_z) {
        for (int64_t tap_y = 0; tap_y < volume.y.kernel; ++tap_y, weights += volume.x.kernel * channels) {
          const int64_t start = volume.input_row(position, tap_z, tap_y);
          if (start >= 0) sources[row.source_count++] = {input + start * channels, weights};
        }
      }
      by_phases ? run_phases(depthwise, row) : depthwise(row);
      epilogue.finish(buffers, pixels, {0, channels});
    });
  };
  return kernel;
}

}  // namespace mxflow::runtime::cpu
