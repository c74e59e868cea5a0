// Depthwise convolution, by rows of the output.
#include "runtime/devices/cpu/conv/depthwise.h"

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/conv.h"

namespace mxflow::runtime::cpu {
namespace {

// The outputs that lie a dilation apart are an undilated convolution of the inputs that do, and so share their loads.
void run_phases(void (*depthwise)(const DepthwiseRow&), const DepthwiseRow& whole) {
  const int64_t phases = whole.dilation;
  DepthwiseRow row = whole;
  row.dilation = 1;
  row.input_pitch *= phases;
  row.output_pitch *= phases;
  for (int64_t phase = 0; phase < phases; ++phase) {
    row.pad = divide_up(std::max<int64_t>(whole.pad - phase, 0), phases);
    const int64_t first = phase - whole.pad + row.pad * phases;
    row.input_offset = first * whole.input_pitch;
    row.input_width = divide_up(std::max<int64_t>(whole.input_width - first, 0), phases);
    row.output = whole.output + phase * whole.output_pitch;
    row.output_width = divide_up(whole.output_width - phase, phases);
    depthwise(row);
  }
}

}  // namespace

bool is_plain_depthwise(const Call& call, const Kernels& kernels) {
  return call.op->as<dfp::Conv>() != nullptr && is_depthwise(*call.op, call.input(1), kernels) &&
         call.input(0).dim(-1) == call.output().dim(-1);
}

DepthwiseLayer::DepthwiseLayer(const Call& call, Epilogue epilogue, const Target& target, Kernel& kernel)
    : volume_(call.op->as<dfp::Conv>()->axes(call.operands())),
      channels_(call.output().dim(-1).number()),
      epilogue_(std::move(epilogue)),
      depthwise_(target.kernels.depthwise),
      lists_(kernel, volume_.z.kernel * volume_.y.kernel, target.threads) {}

std::optional<DepthwiseLayer> DepthwiseLayer::of(std::span<const Call> calls, const Target& target, Kernel& kernel) {
  Epilogue::Options options = Epilogue::after_window(calls[0]);
  options.adds_residual = false;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, options, target.kernels);
  if (!epilogue) return std::nullopt;
  return DepthwiseLayer(calls[0], std::move(*epilogue), target, kernel);
}

void DepthwiseLayer::run_sources(const Buffers& buffers, const Line& line,
                                 std::span<const DepthwiseSource> sources) const {
  const dfp::WindowAxis& x = volume_.x;
  const float* bias = epilogue_.bias(buffers);
  const DepthwiseRow row{.sources = sources.data(),
                         .source_count = std::ssize(sources),
                         .channels = line.channels.size(),
                         .weight_pitch = channels_,
                         .input_pitch = line.input_pitch,
                         .input_width = x.input,
                         .output_pitch = line.output_pitch,
                         .output_width = line.span.size(),
                         .kernel_width = x.kernel,
                         .stride = x.stride,
                         .dilation = x.dilation,
                         .pad = -x.source(line.span.begin, 0),
                         .bias = bias != nullptr ? bias + line.channels.begin : nullptr,
                         .output = line.output,
                         .clamp = epilogue_.clamp()};
  // Shorter phases would leave most of the kernel's run of outputs empty.
  const bool by_phases = x.stride == 1 && x.dilation > 1 && line.span.size() >= 5 * x.dilation;
  by_phases ? run_phases(depthwise_, row) : depthwise_(row);
}

std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  Kernel kernel{.name = "depthwise " + describe_window(call.op->as<dfp::Conv>()->axes(call.operands()))};
  std::optional<DepthwiseLayer> layer = DepthwiseLayer::of(calls, target, kernel);
  if (!layer) return std::nullopt;

  const int64_t channels = call.output().dim(-1).number();
  const int64_t width = layer->volume().x.output;
  const int64_t outputs = call.output().element_count() / channels;
  const int64_t vectors = outputs * divide_up(channels, target.kernels.lanes);
  const RowTasks rows(outputs / width, width,
                      static_cast<double>(vectors) * static_cast<double>(layer->volume().taps()), target.threads);

  // Where each input channel makes several outputs, it is first repeated for each of them.
  const int64_t inputs = call.input(0).element_count();
  const int64_t repeats = channels / call.input(0).dim(-1).number();
  const ThreadScratch<float> repeated(kernel, repeats > 1 ? inputs * repeats : 0, 1);
  const Tasks repeating(repeats > 1 ? inputs : 0, static_cast<double>(inputs * repeats), target.threads);
  kernel.run = [=, layer = std::move(*layer)](const Buffers& buffers) {
    const float* input = repeats > 1 ? repeated.in(buffers, 0) : buffers.input<float>(0);
    repeating.run(buffers, [&](Range range, int) {
      const float* source = buffers.input<float>(0);
      float* copies = repeated.in(buffers, 0);
      for (int64_t copy = 0; copy < repeats; ++copy) {
        for (int64_t i = range.begin; i < range.end; ++i) copies[i * repeats + copy] = source[i];
      }
    });
    rows.run(buffers, [&](int64_t row, Range span, int thread) {
      const Range pixels{row * width + span.begin, row * width + span.end};
      const auto find_row = [&, position = layer.volume().row(row)](int64_t tap_z, int64_t tap_y) {
        const int64_t start = layer.volume().input_row(position, tap_z, tap_y);
        return start >= 0 ? input + start * channels : nullptr;
      };
      layer.run(buffers, {{0, channels}, span, channels, buffers.output<float>() + pixels.begin * channels, channels},
                find_row, thread);
      layer.epilogue().finish(buffers, pixels, {0, channels});
    });
  };
  return kernel;
}

}  // namespace mxflow::runtime::cpu
