// Importing Fourier transforms, and the windows and filter banks that go with them.
#include "dfp-format/core/ops/signal.h"

#include <numbers>

#include "compiler/importer/data_type.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/sizes.h"
#include "compiler/importer/operators/time_warping.h"
#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/generator.h"

namespace mxflow::importer {
namespace {

using dfp::UnaryFunction;

constexpr ElementType kDouble = ElementType::kFloat64;

// An input that is one integer of at least `least`, which is 0 or more. Anything else fails, now or when it runs.
Size read_count(NodeContext& node, size_t index, std::string_view role, int64_t least) {
  Value* input = node.input(index);
  const std::array<const dfp::Fact*, 1> facts{&input->fact};
  const dfp::Operands operands(facts);
  operands.require_indices(0);
  operands.require_single(0, role);
  if (input->fact.value) {
    const int64_t count = dfp::to_ints(input->fact.value->view())[0];
    if (count < least || count > dfp::kMaxElements) invalid("{} is {}, which is out of range", role, count);
    return count;
  }
  // The tensor is empty, and its rule refuses a negative size.
  Value* excess = node.minus(node.reshape(node.cast(input, ElementType::kInt64), {1}), node.index(least));
  Value* empty = node.expand(node.index(0), node.concat({node.ints({0}), excess}));
  return {{}, node.plus(node.size(empty, 1), node.index(least))};
}

void import_dft(NodeContext& node) {
  const dfp::Dft op{.inverse = node.flag("inverse"), .one_sided = node.flag("onesided")};
  Value* x = node.input(0);
  Value* axis = node.opset() >= 20 ? node.optional_input(2) : node.index(node.integer("axis", 1));
  const dfp::TensorType& type = x->type();
  if (op.one_sided && type.has_rank() && type.rank() > 0 && type.dim(-1) == dfp::Dim(op.inverse ? 1 : 2)) {
    invalid("with onesided, the input must be {}, not {}", op.inverse ? "complex" : "real", to_string(type));
  }
  node.set_output(node.add(op, {x, axis != nullptr ? axis : node.index(-2), node.optional_input(1)}));
}

// PyTorch exports real signals without the last axis.
Sized read_signal(NodeContext& node) {
  Value* x = node.input(0);
  if (!x->type().has_rank()) {
    Value* rest = node.concat({node.shape(x, 2), node.ints({1})});
    x = node.reshape_to(x, {node.size(x, 0), node.size(x, 1), node.gather(rest, node.ints({0}))});
  } else if (x->type().rank() == 2) {
    x = node.unsqueeze(x, {2});
  }
  return Sizes(node).require_rank(x, "the signal", 3);
}

void import_stft(NodeContext& node) {
  const Sizes sizes(node);
  Value* window = node.optional_input(2);
  const ElementType type = working_type({node.input(0), window});
  const Sized signal = read_signal(node);
  const Size step = read_count(node, 1, "frame_step", 1);
  Size length = node.optional_input(3) != nullptr ? read_count(node, 3, "frame_length", 1) : Size();
  if (window != nullptr) {
    const Sized checked = sizes.require(window, "the window", length);
    window = node.unsqueeze(node.cast(checked.value, type), {1});
    length = checked[0];
  }
  if (length.is_any()) length = signal[1];

  Value* end = sizes.list(sizes.sum(sizes.difference(signal[1], length), 1));
  if (const std::optional<Ints> known = ir::known_numbers(*end); !known || known->front() < 1) {
    end = provided(node, end, node.less(node.index(0), end), "the signal is shorter than a frame");
  }
  Value* starts = node.add(dfp::Range{}, {node.index(0), end, sizes.list(step)});
  Value* places = node.plus(node.unsqueeze(starts, {1}), node.iota(sizes.list(length)));
  Value* frames = node.gather(node.cast(signal.value, type), places, 1);
  if (window != nullptr) frames = node.times(frames, window);
  Value* spectra = node.add(dfp::Dft{.one_sided = node.flag("onesided", true)}, {frames, node.index(2)});
  node.set_output(node.cast(spectra, node.input(0)->type().element));
}

void set_converted_output(NodeContext& node, Value* y) {
  const ElementType type = element_type(node.integer("output_datatype", 1));
  if (type == ElementType::kBool) invalid("output_datatype must be a numeric type, not bool");
  node.set_output(node.cast(y, type));
}

Value* as_double(NodeContext& node, Size size) { return node.cast(Sizes(node).list(size), kDouble); }

// 0, 1, ... as float64.
Value* steps(NodeContext& node, Size count) { return node.cast(node.iota(Sizes(node).list(count)), kDouble); }

// The sum of weights[k] * cos(k * angle), where the angle makes one turn over the window.
void import_cosine_window(NodeContext& node, llvm::ArrayRef<double> weights) {
  const Size size = read_count(node, 0, "the size", 0);
  const Size period = node.flag("periodic", true) ? size : Sizes(node).difference(size, 1);
  Value* turns = node.over(steps(node, size), as_double(node, period));
  Value* sum = node.scalar(kDouble, weights[0]);
  for (size_t k = 1; k < weights.size(); ++k) {
    Value* angles = node.times(turns, node.scalar(kDouble, 2 * std::numbers::pi * static_cast<double>(k)));
    sum = node.plus(sum, node.times(node.unary(UnaryFunction::kCos, angles), node.scalar(kDouble, weights[k])));
  }
  set_converted_output(node, sum);
}

void import_hann_window(NodeContext& node) { import_cosine_window(node, {0.5, -0.5}); }
void import_hamming_window(NodeContext& node) { import_cosine_window(node, {25.0 / 46, -21.0 / 46}); }
void import_blackman_window(NodeContext& node) { import_cosine_window(node, {0.42, -0.5, 0.08}); }

// The bins at which the bands' triangles have their corners. As in ONNX's conformance test, the last one lies a step
// short of the upper edge. The mel scale is a multiple of log(1 + hertz / 700).
Value* mel_corners(NodeContext& node, Size bands, Size dft_length) {
  const Sizes sizes(node);
  working_type({node.input(3), node.input(4)});
  Value* one = node.scalar(kDouble, 1);
  Value* knee = node.scalar(kDouble, 700);
  const auto mel = [&](size_t index) {
    Value* hertz = node.reshape(node.cast(node.input(index), kDouble), {1});
    return node.unary(UnaryFunction::kLog, node.plus(node.over(hertz, knee), one));
  };
  const Size count = sizes.sum(bands, 2);
  Value* lowest = mel(3);
  Value* step = node.over(node.minus(mel(4), lowest), as_double(node, count));
  Value* mels = node.plus(node.times(steps(node, count), step), lowest);
  Value* hertz = node.times(node.minus(node.unary(UnaryFunction::kExp, mels), one), knee);
  Value* rate = as_double(node, read_count(node, 2, "sample_rate", 1));
  return node.unary(UnaryFunction::kFloor,
                    node.over(node.times(hertz, as_double(node, sizes.sum(dft_length, 1))), rate));
}

void import_mel_weight_matrix(NodeContext& node) {
  const Size dft_length = read_count(node, 1, "dft_length", 0);
  Value* corners = mel_corners(node, read_count(node, 0, "num_mel_bins", 0), dft_length);
  Value* left = node.slice(corners, 0, 0, -2);
  Value* peak = node.slice(corners, 0, 1, -1);
  Value* right = node.slice(corners, 0, 2, ir::kToTheEnd);
  Value* bin_count = node.plus(node.over(Sizes(node).list(dft_length), node.index(2)), node.index(1));
  Value* bins = node.unsqueeze(steps(node, {{}, bin_count}), {1});

  // A side of no width gives minus infinity away from the peak, which becomes 0 too.
  Value* rising = node.over(node.minus(bins, left), node.minus(peak, left));
  Value* falling = node.over(node.minus(right, bins), node.minus(right, peak));
  Value* sides = node.select(node.less(bins, peak), rising, falling);
  sides = node.binary(dfp::BinaryFunction::kMaximum, sides, node.scalar(kDouble, 0));
  set_converted_output(node, node.select(node.equal(bins, peak), node.scalar(kDouble, 1), sides));
}

}  // namespace

OnnxOperators signal_operators() {
  return {
      {"BlackmanWindow", import_blackman_window, 17},
      {"DFT", import_dft, 17},
      {"HammingWindow", import_hamming_window, 17},
      {"HannWindow", import_hann_window, 17},
      {"MelWeightMatrix", import_mel_weight_matrix, 17},
      {"STFT", import_stft, 17},
      {"com.microsoft.DynamicTimeWarping", import_dynamic_time_warping, 1, "An input of open rank"},
  };
}

}  // namespace mxflow::importer
