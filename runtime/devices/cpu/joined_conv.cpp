// A pointwise convolution that reads the parts of a concatenation where they lie, so that nothing copies them.
#include <algorithm>
#include <numeric>

#include "dfp-format/ops/linear.h"
#include "dfp-format/ops/movement.h"
#include "runtime/devices/cpu/operators.h"
#include "runtime/devices/cpu/product.h"

namespace mxflow::runtime::cpu {
namespace {

// With shorter runs, following their pointers costs more than the copy would.
constexpr int64_t kShortestRun = 16;

bool is_pointwise(const Call& call) {
  const auto* conv = call.op->as<dfp::Conv>();
  if (conv == nullptr || conv->groups != 1) return false;
  const std::vector<dfp::WindowAxis> axes = conv->axes(call.operands());
  return std::all_of(axes.begin(), axes.end(), [](const dfp::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

}  // namespace

std::optional<Kernel> make_joined_conv(const Call& concat, std::span<const Call> calls, const Target& target) {
  const Call& conv = calls[0];
  const auto* op = concat.op->as<dfp::Concat>();
  if (op == nullptr || target.weights == nullptr || !is_pointwise(conv) || conv.inputs[0] != concat.outputs[0] ||
      dfp::normalize_axis(op->axis, concat.output().rank()) != concat.output().rank() - 1) {
    return std::nullopt;
  }
  size_t own_inputs = 0;
  int64_t readers = 0;
  for (const Call& call : calls) {
    own_inputs += call.inputs.size();
    readers += std::count(call.inputs.begin(), call.inputs.end(), concat.outputs[0]);
  }
  // Each part is cut into runs of one length, which take the place of a window's taps.
  dfp::Ints widths;
  int64_t run = 0;
  for (const dfp::Fact* part : concat.inputs) run = std::gcd(run, widths.emplace_back(part->type.dim(-1).number()));
  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(conv), target.kernels);
  if (readers > 1 || run < kShortestRun || !epilogue) return std::nullopt;

  const auto find_inputs = [=](const Buffers& buffers, Range rows, const float** pointers, float* /*patches*/) {
    for (size_t part = 0; part < widths.size(); ++part) {
      for (int64_t first = 0; first < widths[part]; first += run) {
        const float* input = buffers.input<float>(own_inputs + part) + first;
        for (int64_t row = rows.begin; row < rows.end; ++row) *pointers++ = input + row * widths[part];
      }
    }
  };
  const WeightShape shape = *conv_weight_shape(*conv.op, conv.input(1), target.kernels);
  Kernel kernel = make_product({.weights = shape,
                                .rows = conv.output().element_count() / shape.columns,
                                .taps = shape.depth / run,
                                .find_inputs = find_inputs},
                               std::move(*epilogue), target);
  // The product expects the convolution's inputs first.
  const ThreadScratch<const void*> reordered(kernel, static_cast<int64_t>(own_inputs + widths.size()), 1);
  kernel.run = [reordered, parts = std::ssize(widths), product = std::move(kernel.run)](Buffers buffers) {
    const void** inputs = reordered.in(buffers, 0);
    std::rotate_copy(buffers.inputs.begin(), buffers.inputs.begin() + parts, buffers.inputs.end(), inputs);
    buffers.inputs = {inputs, buffers.inputs.size()};
    product(buffers);
  };
  kernel.name = "conv of parts";
  return kernel;
}

}  // namespace mxflow::runtime::cpu
