// A model's constant weights on the GPU.
#include "runtime/devices/gpu/weights.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/packed.h"

namespace mxflow::runtime::gpu {
namespace {

// Null if a weight overflows half, or they are all so small that they would lose digits.
dfp::TensorPtr halves_of(const Tensor& weights) {
  constexpr float kLargestHalf = 65504;
  constexpr float kLeastPeak = 0x1p-10F;
  float peak = 0;
  for (const float weight : weights.elements<float>()) peak = std::max(peak, std::abs(weight));
  if (peak > kLargestHalf || peak < kLeastPeak) return nullptr;
  const auto halves = std::make_shared<Tensor>(ElementType::kFloat16, weights.shape());
  std::ranges::transform(weights.elements<float>(), halves->elements<dfp::Float16>().begin(),
                         [](float weight) { return dfp::Float16(weight); });
  return halves;
}

bool is_convolution(const dfp::Op& op) { return op.as<dfp::Conv>() || op.as<dfp::ConvTranspose>(); }

}  // namespace

bool is_pointwise(const dfp::Op& op, const dfp::TensorType& weights) {
  const auto* conv = op.as<dfp::Conv>();
  const auto all_are = [](const dfp::Ints& list, int64_t value) {
    return std::ranges::count(list, value) == std::ssize(list);
  };
  return conv != nullptr && conv->groups == 1 && all_are(conv->window.strides, 1) && all_are(conv->window.pads, 0) &&
         weights.element_count() == weights.dim(-2).number() * weights.dim(-1).number();
}

int64_t groups_of(const dfp::Op& convolution) {
  const auto* conv = convolution.as<dfp::Conv>();
  return conv != nullptr ? conv->groups : convolution.as<dfp::ConvTranspose>()->groups;
}

bool is_depthwise(const dfp::Op& op, const dfp::TensorType& weights) {
  return is_convolution(op) && groups_of(op) > 1 && weights.dim(-2) == dfp::Dim(1);
}

// The weights are [taps, inputs, groups, outputs]. A filter is [groups, outputs, taps, inputs], and that of a
// transposed convolution [groups, inputs, taps, outputs].
reference::StridedCopy filter_copy(const dfp::Op& op, const dfp::TensorType& weights, ElementType element,
                                   Direction direction) {
  const int64_t groups = groups_of(op);
  const int64_t inputs = weights.dim(-2).number();
  const int64_t outputs = weights.dim(-1).number() / groups;
  const int64_t taps = weights.element_count() / (inputs * groups * outputs);
  const dfp::Ints sizes{taps, inputs, groups, outputs};
  const int64_t group = taps * inputs * outputs;
  const reference::Placement plain{reference::dense_strides(sizes)};
  const reference::Placement filter{op.as<dfp::Conv>() ? dfp::Ints{inputs, 1, group, taps * inputs}
                                                       : dfp::Ints{outputs, taps * outputs, group, 1}};
  return direction == Direction::kToFilter ? reference::StridedCopy(element, sizes, plain, filter)
                                           : reference::StridedCopy(element, sizes, filter, plain);
}

const WeightStore::Copy& WeightStore::copy_of(const ir::Value& value, const dfp::Op& op, const Form& form) {
  Copy& copy = copies_[{&value, form}];
  if (copy.buffer) return copy;
  dfp::TensorPtr tensor = value.load();
  if (dfp::TensorPtr halves = form.is_half ? halves_of(*tensor) : nullptr) {
    tensor = std::move(halves);
    copy.is_half = true;
  }
  if (form.groups > 0) {
    const auto filter = std::make_shared<Tensor>(tensor->type(), tensor->shape());
    filter_copy(op, value.type(), tensor->type(), Direction::kToFilter)(tensor->bytes().data(), filter->bytes().data());
    tensor = filter;
  }
  copy.buffer = backend_.allocate(tensor->bytes().size(), "a layer's weights", tensor->bytes().data());
  return copy;
}

const Weights* WeightStore::add(const ir::Node& node) {
  const dfp::Op& op = node.op();
  const ir::Value& value = *node.input(1);
  const size_t operands = dfp::packed_matrix_of(op) != nullptr ? node.input_count() - 1 : 1;
  const auto is_variable = [](const ir::Value* input) { return input != nullptr && !input->is_constant(); };
  const ir::Values inputs = node.inputs();
  if (std::any_of(inputs.begin() + 1, inputs.begin() + 1 + operands, is_variable) ||
      (op.as<dfp::MatMul>() && value.type().rank() > 2)) {
    return nullptr;
  }
  const bool is_dense = is_convolution(op) && !is_depthwise(op, value.type());
  Form form{.is_half = uses_half_ && (is_dense || op.as<dfp::MatMul>())};
  if (is_dense && backend_.traits().has_convolutions && !is_pointwise(op, value.type())) {
    form.groups = groups_of(op);
    form.is_transposed = !op.as<dfp::Conv>();
  }
  Weights& weights = *all_.emplace_back(std::make_unique<Weights>());
  weights.operands = operands;
  weights.is_filter = form.groups > 0;
  for (size_t index = 0; index < operands; ++index) {
    if (inputs[1 + index] == nullptr) continue;
    const Copy& copy = copy_of(*inputs[1 + index], op, form);
    weights.buffers[index] = copy.buffer;
    weights.is_half = copy.is_half;
  }
  return &weights;
}

}  // namespace mxflow::runtime::gpu
