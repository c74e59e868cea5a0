// The element-wise steps that follow a convolution or matrix product.
#include "runtime/devices/cpu/epilogue.h"

namespace mxflow::runtime::cpu {
namespace {

// The strides with which `operand` broadcasts over `result` seen as a matrix, if two strides can express that.
std::optional<Matrix> as_matrix(const dfp::TensorType& operand, const dfp::TensorType& result, int64_t columns) {
  const int64_t count = operand.element_count();
  if (count == 1) return Matrix{.row_stride = 0, .column_stride = 0};
  if (count == result.element_count()) return Matrix{.row_stride = columns, .column_stride = 1};
  if (result.dim(-1) != dfp::Dim(columns)) return std::nullopt;
  if (operand.dim(-1) == dfp::Dim(count)) return Matrix{.row_stride = 0, .column_stride = 1};
  if (operand.dim(-1) == dfp::Dim(1) && count * columns == result.element_count()) {
    return Matrix{.row_stride = 1, .column_stride = 0};
  }
  return std::nullopt;
}

bool is_made_by(std::span<const Call> calls, const dfp::Fact* value) {
  return std::any_of(calls.begin(), calls.end(), [&](const Call& call) { return call.outputs[0] == value; });
}

}  // namespace

std::optional<Epilogue> Epilogue::match(std::span<const Call> calls, const Options& options, const Kernels& kernels) {
  Epilogue epilogue(options, kernels);
  const dfp::TensorType& result = calls[0].output();
  size_t first_input = 0;
  for (size_t index = 1; index < calls.size(); ++index) {
    const Call& call = calls[index];
    const dfp::Fact* previous = calls[index - 1].outputs[0];
    first_input += calls[index - 1].inputs.size();
    if (call.output() != result) return std::nullopt;
    if (const auto* unary = call.op->as<dfp::Unary>(); unary != nullptr && call.inputs[0] == previous) {
      if (!is_tuned(unary->function)) return std::nullopt;
      epilogue.add(*unary);
      continue;
    }
    const auto* binary = call.op->as<dfp::Binary>();
    if (binary == nullptr || !is_tuned(binary->function)) return std::nullopt;
    const size_t other = call.inputs[0] == previous ? 1 : 0;
    if (call.inputs[1 - other] != previous || is_made_by(calls, call.inputs[other])) return std::nullopt;
    const std::optional<Matrix> operand = as_matrix(call.input(other), result, options.columns);
    if (!operand) return std::nullopt;
    epilogue.add({binary->function, first_input + other, operand->row_stride, operand->column_stride, other == 0},
                 options.adds_residual);
  }
  return epilogue;
}

void Epilogue::add(const dfp::Unary& step) {
  if (step.function == dfp::UnaryFunction::kClamp && steps_.empty() && !clamp_) {
    clamp_ = {step.alpha, step.beta};
  } else {
    steps_.emplace_back(step);
  }
}

void Epilogue::add(const BinaryStep& step, bool adds_residual) {
  const bool fits = step.function == dfp::BinaryFunction::kAdd && step.column_stride == 1 && steps_.empty() && !clamp_;
  if (fits && step.row_stride == 0 && !bias_) {
    bias_ = step.operand;
  } else if (fits && step.row_stride != 0 && !residual_ && adds_residual) {
    residual_ = step.operand;
  } else {
    steps_.emplace_back(step);
  }
}

void Epilogue::finish(const Buffers& buffers, Range rows, Range columns) const {
  const Block block{buffers.output<float>() + rows.begin * columns_ + columns.begin, columns_, rows.size(),
                    columns.size()};
  const Matrix current{block.data, columns_};
  for (const auto& step : steps_) {
    if (const auto* unary = std::get_if<dfp::Unary>(&step)) {
      const bool is_dense = block.columns == columns_;
      kernels_->unary(*unary, current, is_dense ? Block{block.data, 0, 1, block.rows * block.columns} : block);
    } else if (const auto* binary = std::get_if<BinaryStep>(&step)) {
      const int64_t offset = rows.begin * binary->row_stride + columns.begin * binary->column_stride;
      const Matrix operand{buffers.input<float>(binary->operand) + offset, binary->row_stride, binary->column_stride};
      kernels_->binary(binary->function, binary->operand_first ? operand : current,
                       binary->operand_first ? current : operand, block);
    }
  }
}

}  // namespace mxflow::runtime::cpu
