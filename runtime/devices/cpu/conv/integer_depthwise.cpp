// Depthwise convolution in integers.
#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/gemm/integer_layer.h"

namespace mxflow::runtime::cpu {
namespace {

// A unit of work is a span of one line of the output.
class IntegerDepthwiseKernel {
 public:
  IntegerDepthwiseKernel(IntegerLayer layer, int threads, Kernel& kernel)
      : layer_(std::move(layer)),
        along_(layer_.input.axes().back()),
        line_offsets_(layer_.input.offsets(true)),
        padded_(round_up(layer_.shape.groups, layer_.kernels.lanes)),
        span_(std::max<int64_t>(1, kMostSums / kDepthwiseRun / padded_) * kDepthwiseRun),
        spans_(divide_up(along_.output, span_)),
        work_(kernel, (1 + span_) * padded_, threads),
        units_(layer_.pixels / along_.output * spans_,
               static_cast<double>(layer_.pixels * padded_) * static_cast<double>(layer_.shape.taps) /
                   layer_.kernels.lanes,
               threads) {}

  void operator()(const Buffers& buffers) const {
    layer_.prepare(buffers);
    units_.run(buffers, [&](Range units, int thread) {
      const Range channels{0, layer_.shape.groups};
      int32_t* start = work_.in(buffers, thread);
      layer_.start_sums(buffers, channels, start);
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t x = unit % spans_ * span_;
        const int64_t first = unit / spans_ * along_.output + x;
        const int64_t count = std::min(span_, along_.output - x);
        layer_.integer_kernels.depthwise({.input = layer_.input.window_of(buffers, first),
                                          .line_offsets = line_offsets_,
                                          .channels = channels.end,
                                          .outputs = count,
                                          .kernel_width = along_.kernel,
                                          .stride = along_.stride,
                                          .dilation = along_.dilation,
                                          .weights = layer_.weights(buffers),
                                          .start = start,
                                          .sums = start + padded_});
        layer_.finish(buffers, {first, first + count}, channels, start + padded_);
      }
    });
  }

 private:
  static constexpr int64_t kMostSums = 4096;

  IntegerLayer layer_;
  dfp::WindowAxis along_;
  dfp::Ints line_offsets_;
  int64_t padded_;  // The channels, in whole vectors.
  int64_t span_;
  int64_t spans_;  // In a line.
  ThreadScratch<int32_t> work_;
  Tasks units_;
};

}  // namespace

std::optional<Kernel> make_integer_depthwise(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  if (call.input(1).element_count() == 0 || !IntegerShape(*call.op, call.input(1)).is_depthwise()) return std::nullopt;
  Kernel kernel{.name =
                    "int8 depthwise " + describe_window(call.op->as<dfp::IntegerConv>()->conv.axes(call.operands()))};
  std::optional<IntegerLayer> layer = IntegerLayer::match(calls, target, kernel);
  if (!layer) return std::nullopt;
  kernel.run = IntegerDepthwiseKernel(std::move(*layer), target.threads, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
