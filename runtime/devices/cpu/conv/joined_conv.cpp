// A pointwise convolution that takes over the layer before it, whose result then never goes to memory.
#include <algorithm>
#include <numeric>

#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/engine/plan/kernel_library.h"

namespace mxflow::runtime::cpu {
namespace {

// With shorter runs, following their pointers costs more than the copy would.
constexpr int64_t kShortestRun = 16;

// These two set how the product reads the earlier layer's inputs, which start at `first`. They return the kernel's
// name, or nothing if that layer is not their kind.

// The parts of a concatenation are read where they lie.
std::optional<std::string> read_parts(const Call& concat, size_t first, Product& product) {
  const auto* op = concat.op->as<dfp::Concat>();
  if (op == nullptr || dfp::normalize_axis(op->axis, concat.output().rank()) != concat.output().rank() - 1) {
    return std::nullopt;
  }
  // Each part is cut into runs of one length, which take the place of a window's taps.
  dfp::Ints widths;
  int64_t run = 0;
  for (const dfp::Fact* part : concat.inputs) run = std::gcd(run, widths.emplace_back(part->type.dim(-1).number()));
  if (run < kShortestRun) return std::nullopt;
  product.taps = product.weights.depth / run;
  product.find_inputs = [=](const Buffers& buffers, Range rows, const float** pointers, float* /*patches*/) {
    for (size_t part = 0; part < widths.size(); ++part) {
      for (int64_t channel = 0; channel < widths[part]; channel += run) {
        const float* input = buffers.input<float>(first + part) + channel;
        for (int64_t row = rows.begin; row < rows.end; ++row) *pointers++ = input + row * widths[part];
      }
    }
  };
  return "conv of parts";
}

// The gate of a squeeze-and-excite block, one factor for each channel of each picture, is applied to a block of pixels
// just before its product.
std::optional<std::string> read_gated(const Call& multiply, size_t first, Product& product, const Kernels& kernels) {
  const std::optional<size_t> found = find_gate_operand(multiply);
  if (!found) return std::nullopt;
  const size_t gate = *found;
  const int64_t channels = multiply.output().dim(-1).number();
  product.patch_floats = std::min(product.rows, most_block_rows(kernels)) * channels;
  product.find_inputs = [=, pixels = product.rows / multiply.output().dim(0).number(),
                         scale = kernels.find_binary(dfp::BinaryFunction::kMultiply)](
                            const Buffers& buffers, Range rows, const float** pointers, float* patches) {
    for (int64_t i = 0; i < rows.size(); ++i) pointers[i] = patches + i * channels;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, pixels - row % pixels);
      scale({buffers.input<float>(first + 1 - gate) + row * channels, channels},
            {buffers.input<float>(first + gate) + row / pixels * channels, 0},
            {patches + (row - rows.begin) * channels, channels, count, channels});
      row += count;
    }
  };
  return "gated conv";
}

}  // namespace

std::optional<size_t> find_gate_operand(const Call& call) {
  const auto* op = call.op->as<dfp::Binary>();
  const dfp::TensorType& whole = call.output();
  if (op == nullptr || op->function != dfp::BinaryFunction::kMultiply || whole.rank() < 3) return std::nullopt;
  const size_t gate = call.input(0) == whole ? 1 : 0;
  dfp::Ints gate_sizes(whole.rank(), 1);
  gate_sizes.front() = whole.dim(0).number();
  gate_sizes.back() = whole.dim(-1).number();
  return call.input(1 - gate) == whole && call.input(gate).sizes() == gate_sizes ? std::optional(gate) : std::nullopt;
}

bool may_join(std::span<const Call> calls) {
  const auto* binary = calls[0].op->as<dfp::Binary>();
  const bool multiplies = binary != nullptr && binary->function == dfp::BinaryFunction::kMultiply;
  return is_pointwise(calls[0]) || (calls.size() == 1 && (multiplies || calls[0].op->as<dfp::Concat>()));
}

std::optional<Kernel> make_joined_conv(const Call& before, std::span<const Call> calls, const Target& target) {
  const Call& conv = calls[0];
  if (!target.has_packed_weights() || !is_pointwise(conv) || conv.inputs[0] != before.outputs[0]) return std::nullopt;
  int64_t readers = 0;
  for (const Call& call : calls) readers += std::count(call.inputs.begin(), call.inputs.end(), before.outputs[0]);
  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(conv), target.kernels);
  if (readers > 1 || !epilogue) return std::nullopt;

  const WeightShape shape = *conv_weight_shape(*conv.op, conv.input(1), target.kernels);
  Product product{.weights = shape, .rows = conv.output().element_count() / shape.columns};
  const size_t own_inputs = count_inputs(calls);
  std::optional<std::string> name = read_parts(before, own_inputs, product);
  if (!name) name = read_gated(before, own_inputs, product, target.kernels);
  if (!name) return std::nullopt;
  Kernel kernel = make_product(std::move(product), std::move(*epilogue), target);
  // The product expects the convolution's inputs first.
  const ThreadScratch<const void*> reordered(kernel, static_cast<int64_t>(own_inputs + before.inputs.size()), 1);
  kernel.run = [reordered, earlier = std::ssize(before.inputs), run = std::move(kernel.run)](Buffers buffers) {
    const void** inputs = reordered.in(buffers, 0);
    std::rotate_copy(buffers.inputs.begin(), buffers.inputs.begin() + earlier, buffers.inputs.end(), inputs);
    buffers.inputs = {inputs, buffers.inputs.size()};
    run(buffers);
  };
  kernel.name.insert(0, *name);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
