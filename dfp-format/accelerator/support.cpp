// Which nodes the accelerator can run.
#include "dfp-format/accelerator/support.h"

#include <algorithm>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/core/ops/resize.h"

namespace mxflow::mxa {
namespace {

template <class T>
bool is_among(T value, std::initializer_list<T> list) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

// The operator or function that the accelerator lacks, if any.
std::string missing_operator(const dfp::Op& op) {
  if (const auto* unary = op.as<dfp::Unary>()) {
    using enum dfp::UnaryFunction;
    return is_among(unary->function, {kClamp, kLeakyRelu, kAbs, kNegate, kSigmoid, kSilu, kTanh, kElu, kGelu, kGeluTanh,
                                      kSoftplus, kHardSigmoid, kHardSwish})
               ? ""
               : enumerator_name(unary->function);
  }
  if (const auto* binary = op.as<dfp::Binary>()) {
    using enum dfp::BinaryFunction;
    return is_among(binary->function, {kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum, kLeakyRelu})
               ? ""
               : enumerator_name(binary->function);
  }
  if (const auto* reduce = op.as<dfp::Reduce>()) {
    return reduce->function == dfp::ReduceFunction::kProduct ? "product" : "";
  }
  if (const auto* resize = op.as<dfp::Resize>()) {
    return resize->mode == dfp::ResizeMode::kCubic || resize->antialias ? "cubic or smoothed resize" : "";
  }
  if (const auto* pad = op.as<dfp::Pad>()) {
    return pad->mode == dfp::PadMode::kConstant ? "" : fmt::format("{} padding", enumerator_name(pad->mode));
  }
  const bool moves = op.signature().is_view || op.as<dfp::Concat>() || op.as<dfp::Split>() || op.as<dfp::Slice>() ||
                     op.as<dfp::Gather>() || op.as<dfp::Transpose>();
  return moves || has_weights(op) || op.as<dfp::Pool>() ? "" : std::string(op.name());
}

std::string fault_of_feature_map(const dfp::TensorType& type) {
  if (type.element != ElementType::kFloat32) return fmt::format("it works on {}", name_of(type.element));
  if (!type.is_static()) return "its shape is open";
  return type.element_count() == 0 ? "its tensors are empty" : "";
}

std::string fault_of_binary(const dfp::Binary& op, const dfp::Operands& operands,
                            const std::function<bool(size_t)>& is_constant) {
  if (is_constant(0) && is_constant(1)) return "it works on constants alone";
  if (op.function == dfp::BinaryFunction::kDivide && !is_constant(1)) return "it divides by a computed value";
  for (const size_t index : {0, 1}) {
    const dfp::TensorType& type = operands.type(index);
    if (std::string fault = fault_of_feature_map(type); !fault.empty()) return fault;
    if (is_constant(index) && type.rank() > 0 && type.element_count() != type.dim(-1).number()) {
      return "its constant has more than one value for each channel";
    }
  }
  return "";
}

}  // namespace

bool has_weights(const dfp::Op& op) {
  return op.as<dfp::Conv>() || op.as<dfp::ConvTranspose>() || op.as<dfp::MatMul>();
}

std::string why_unsupported(const dfp::Op& op, const dfp::Operands& operands, const dfp::Types& results,
                            const std::function<bool(size_t)>& is_constant) {
  if (const std::string name = missing_operator(op); !name.empty()) return "the accelerator has no " + name;
  for (const dfp::TensorType& type : results) {
    if (std::string fault = fault_of_feature_map(type); !fault.empty()) return fault;
  }
  if (const auto* binary = op.as<dfp::Binary>()) return fault_of_binary(*binary, operands, is_constant);
  for (size_t index = 0; index < operands.size(); ++index) {
    if (!operands.has(index)) continue;
    if (index == 0 || op.as<dfp::Concat>()) {
      if (is_constant(index)) return "its input is a constant";
      if (std::string fault = fault_of_feature_map(operands.type(index)); !fault.empty()) return fault;
    } else if (!is_constant(index) || (op.signature().is_shape_operand(index) && !operands.fact(index).value)) {
      return has_weights(op) ? "its weights are not float32 constants" : "its parameters are computed";
    }
  }
  if (op.as<dfp::MatMul>()) return operands.type(1).rank() == 2 ? "" : "its weights are not one matrix";
  if (!has_weights(op) && !op.as<dfp::Pool>()) return "";
  if (operands.type(0).rank() > 5) return "it has more than three spatial axes";
  return operands.type(0).dim(0) == dfp::Dim(1) ? "" : "its batch is not 1";
}

}  // namespace mxflow::mxa
