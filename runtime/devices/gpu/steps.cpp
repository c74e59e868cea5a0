// Turning element-wise calls into steps.
#include "runtime/devices/gpu/steps.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/elementwise.h"
#include "runtime/devices/calls.h"

namespace mxflow::runtime::gpu {
namespace {

using Binary = dfp::BinaryFunction;
using Unary = dfp::UnaryFunction;

// As in steps.cl.
constexpr std::array kUsualUnary{Unary::kClamp,     Unary::kExp,      Unary::kSigmoid,   Unary::kSilu,
                                 Unary::kSqrt,      Unary::kAbs,      Unary::kNegate,    Unary::kTanh,
                                 Unary::kGelu,      Unary::kGeluTanh, Unary::kLeakyRelu, Unary::kHardSigmoid,
                                 Unary::kHardSwish, Unary::kSnap};
constexpr std::array kUsualBinary{Binary::kAdd,     Binary::kSubtract, Binary::kMultiply, Binary::kDivide,
                                  Binary::kMinimum, Binary::kMaximum,  Binary::kLeakyRelu};

int code_of(Binary function) { return kFirstBinary + static_cast<int>(function); }

}  // namespace

void StepList::add_operand(ElementStep step, const dfp::Fact& operand, size_t input) {
  is_possible_ = is_possible_ && operand.type.element == ElementType::kFloat32;
  if (is_possible_ && operand.value && operand.type.element_count() == 1) {
    step.operand = -1;
    step.alpha = operand.value->elements<float>()[0];
  } else {
    step.operand = static_cast<int>(operands_.size());
    operands_.push_back({input, reference::broadcast_strides(operand.type.sizes(), sizes_.size())});
  }
  steps_.push_back(step);
}

void StepList::add_bias(const dfp::Fact& operand, size_t input) {
  add_operand({code_of(Binary::kAdd)}, operand, input);
}

void StepList::add_scale(const dfp::Fact& operand, size_t input) {
  add_operand({code_of(Binary::kMultiply)}, operand, input);
}

void StepList::add_call(const Call& call, size_t position, size_t first_input) {
  const auto allow = [&](const auto& usual, auto function) {
    is_possible_ = is_possible_ && call.output().element == ElementType::kFloat32 &&
                   (functions_ == Functions::kAny || std::count(usual.begin(), usual.end(), function) > 0);
  };
  if (const auto* unary = call.op->as<dfp::Unary>()) {
    allow(kUsualUnary, unary->function);
    steps_.push_back(
        {.function = static_cast<int>(unary->function), .operand = -1, .alpha = unary->alpha, .beta = unary->beta});
  } else if (const auto* binary = call.op->as<dfp::Binary>()) {
    allow(kUsualBinary, binary->function);
    add_operand({.function = code_of(binary->function), .is_operand_first = position == 1 ? 1 : 0},
                *call.inputs[1 - position], first_input + 1 - position);
  } else {
    is_possible_ = false;
  }
}

void StepList::add_following(std::span<const Call> calls) {
  size_t first_input = 0;
  for (size_t index = 1; index < calls.size() && is_possible_; ++index) {
    first_input += calls[index - 1].inputs.size();
    const std::optional<size_t> position = position_in_chain(calls, calls[index], calls[index - 1].outputs[0]);
    is_possible_ = position.has_value();
    if (position) add_call(calls[index], *position, first_input);
  }
}

StepList::Leading StepList::take_leading(int64_t columns) {
  Leading leading;
  const dfp::Ints whole = reference::broadcast_strides(sizes_, sizes_.size());
  const auto is_by_column = [&](const dfp::Ints& strides) {
    return !sizes_.empty() && sizes_.back() == columns &&
           strides == reference::broadcast_strides({columns}, sizes_.size());
  };
  while (!steps_.empty() && steps_[0].function == code_of(Binary::kAdd) && steps_[0].operand == 0) {
    if (!leading.bias && is_by_column(operands_[0].strides)) {
      leading.bias = operands_[0].input;
    } else if (!leading.addend && operands_[0].strides == whole) {
      leading.addend = operands_[0].input;
    } else {
      break;
    }
    steps_.erase(steps_.begin());
    operands_.erase(operands_.begin());
    for (ElementStep& step : steps_) step.operand -= step.operand > 0 ? 1 : 0;
  }
  leading.has_relu = !steps_.empty() && steps_[0].function == static_cast<int>(Unary::kClamp) && steps_[0].alpha == 0 &&
                     steps_[0].beta == INFINITY;
  if (leading.has_relu) steps_.erase(steps_.begin());
  return leading;
}

// The axes between the two have a size of 1.
bool StepList::can_merge(size_t outer_axis, size_t inner_axis) const {
  return std::all_of(operands_.begin(), operands_.end(), [&](const Operand& operand) {
    return operand.strides[outer_axis] == operand.strides[inner_axis] * sizes_[inner_axis];
  });
}

int64_t StepList::widest_columns() const {
  int64_t columns = 1;
  size_t last = 0;
  for (size_t axis = sizes_.size(); axis-- > 0;) {
    if (sizes_[axis] == 1) continue;
    if (columns > 1 && !can_merge(axis, last)) break;
    columns *= sizes_[last = axis];
  }
  return columns;
}

bool StepList::append_to(Launch& launch, int64_t columns) const {
  if (!is_possible_ || steps_.size() > kMostSteps || operands_.size() > kMostOperands || widest_columns() < columns)
    return false;
  Steps all{.count = static_cast<int>(steps_.size())};
  std::copy(steps_.begin(), steps_.end(), all.steps);
  const auto take_strides = [&](size_t axis, const auto& field_of) {
    for (ElementStep& step : std::span(all.steps, steps_.size())) {
      if (step.operand >= 0) field_of(step) = static_cast<int>(operands_[step.operand].strides[axis]);
    }
  };
  dfp::Ints row_sizes;
  int64_t inner = 1;
  size_t last = 0;
  for (size_t axis = sizes_.size(); axis-- > 0; inner *= sizes_[axis]) {
    if (sizes_[axis] == 1) continue;
    if (inner < columns) {
      if (inner == 1) take_strides(axis, [](ElementStep& step) -> int& { return step.column_stride; });
    } else if (!row_sizes.empty() && can_merge(axis, last)) {
      row_sizes.back() *= sizes_[axis];
    } else if (row_sizes.size() < std::size(all.steps[0].row_strides)) {
      take_strides(axis, [&](ElementStep& step) -> int& { return step.row_strides[row_sizes.size()]; });
      row_sizes.push_back(sizes_[axis]);
    } else {
      return false;
    }
    last = axis;
  }
  row_sizes.resize(3, 1);
  std::transform(row_sizes.begin(), row_sizes.begin() + 2, all.row_sizes, divisor_of);
  launch.value(all);
  for (size_t index = 0; index < kMostOperands; ++index) {
    launch.input(index < operands_.size() ? std::optional(operands_[index].input) : std::nullopt);
  }
  return true;
}

}  // namespace mxflow::runtime::gpu
