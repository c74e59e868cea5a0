// The element-wise steps that follow a convolution or matrix product.
#include "runtime/devices/cpu/gemm/epilogue.h"

namespace mxflow::runtime::cpu {

std::optional<Matrix> as_matrix(const dfp::TensorType& operand, const dfp::TensorType& result, int64_t columns) {
  // Each axis of the operand is either the result's or repeats. Those among the columns must agree in that, and those
  // among the rows.
  std::array<std::optional<bool>, 2> moves;
  int64_t inner = 1;
  for (int64_t back = 1; back <= result.rank(); ++back) {
    const int64_t size = result.dim(-back).number();
    if (size == 1) continue;
    const bool own = back <= operand.rank() && operand.dim(-back) == dfp::Dim(size);
    std::optional<bool>& side = moves[inner < columns ? 1 : 0];
    if (side.value_or(own) != own) return std::nullopt;
    side = own;
    inner *= size;
  }
  const bool along_rows = moves[0].value_or(false);
  const bool along_columns = moves[1].value_or(along_rows);
  return Matrix{.row_stride = along_rows ? (along_columns ? columns : 1) : 0, .column_stride = along_columns ? 1 : 0};
}

std::optional<ElementwiseStep> ElementwiseStep::of(const Call& call, size_t position, size_t first_input,
                                                   int64_t columns, const Kernels& kernels) {
  ElementwiseStep step;
  if (const auto* unary = call.op->as<dfp::Unary>()) {
    step.unary_ = kernels.find_unary(unary->function);
    step.op_ = *unary;
  } else if (const auto* binary = call.op->as<dfp::Binary>()) {
    const std::optional<Matrix> strides = as_matrix(call.input(1 - position), call.output(), columns);
    if (!strides) return std::nullopt;
    step.binary_ = kernels.find_binary(binary->function);
    step.function_ = binary->function;
    step.operand_ = first_input + 1 - position;
    step.strides_ = *strides;
    step.is_operand_first_ = position == 1;
  }
  return step.unary_ != nullptr || step.binary_ != nullptr ? std::optional(step) : std::nullopt;
}

void ElementwiseStep::run(const Buffers& buffers, const Matrix& x, const Block& result, int64_t row, int64_t column,
                          int64_t row_step) const {
  const int64_t row_stride = row_step * strides_.row_stride;
  // Short rows are quicker as one long one, where no operand tells them apart.
  const bool is_line = result.row_stride == result.columns && x.row_stride == result.columns &&
                       row_stride == strides_.column_stride * result.columns;
  const Block block = is_line ? Block{result.data, 0, 1, result.rows * result.columns} : result;
  if (unary_ != nullptr) return unary_(op_, x, block);
  const Matrix operand{buffers.input<float>(operand_) + row * strides_.row_stride + column * strides_.column_stride,
                       row_stride, strides_.column_stride};
  binary_(is_operand_first_ ? operand : x, is_operand_first_ ? x : operand, block);
}

Epilogue::Options Epilogue::after_window(const Call& call) {
  return {.columns = call.output().dim(-1).number(), .bias = call.has(2) ? std::optional<size_t>(2) : std::nullopt};
}

std::optional<Epilogue> Epilogue::match(std::span<const Call> calls, const Options& options, const Kernels& kernels) {
  Epilogue epilogue(options, kernels);
  return epilogue.add_following(calls) ? std::optional(std::move(epilogue)) : std::nullopt;
}

std::optional<Epilogue> Epilogue::match_chain(std::span<const Call> calls, size_t source, int64_t columns,
                                              const Kernels& kernels) {
  Epilogue chain({.columns = columns}, kernels);
  chain.source_ = source;
  return chain.add(calls[0], source, 0) && chain.add_following(calls) ? std::optional(std::move(chain)) : std::nullopt;
}

bool Epilogue::add_following(std::span<const Call> calls) {
  size_t first_input = 0;
  for (size_t index = 1; index < calls.size(); ++index) {
    first_input += calls[index - 1].inputs.size();
    const std::optional<size_t> position = position_in_chain(calls, calls[index], calls[index - 1].outputs[0]);
    if (!position || !add(calls[index], *position, first_input)) return false;
  }
  return true;
}

bool Epilogue::add(const Call& call, size_t position, size_t first_input) {
  const std::optional<ElementwiseStep> step = ElementwiseStep::of(call, position, first_input, columns_, *kernels_);
  if (!step) return false;
  const bool in_registers = !source_ && steps_.empty() && !clamp_;
  const auto* unary = call.op->as<dfp::Unary>();
  if (in_registers && unary != nullptr && unary->function == dfp::UnaryFunction::kClamp) {
    clamp_ = {unary->alpha, unary->beta};
  } else if (in_registers && step->adds_bias() && !bias_) {
    bias_ = step->operand();
  } else if (in_registers && step->adds_residual() && !residual_ && adds_residual_) {
    residual_ = step->operand();
  } else {
    steps_.push_back(*step);
  }
  return true;
}

PanelOutput Epilogue::output_of(const Buffers& buffers, Range rows, Range columns) const {
  const int64_t corner = rows.begin * columns_ + columns.begin;
  return {.rows = rows.size(),
          .columns = columns.size(),
          .bias = bias_ ? bias(buffers) + columns.begin : nullptr,
          .residual = residual_ ? residual(buffers) + corner : nullptr,
          .clamp = clamp(),
          .output = buffers.output<float>() + corner,
          .stride = columns_};
}

void Epilogue::finish(const Buffers& buffers, Range rows, Range columns, int64_t row_step) const {
  const int64_t corner = rows.begin * columns_ + columns.begin;
  const Block block{buffers.output<float>() + corner, row_step * columns_, rows.size(), columns.size()};
  Matrix current{source_ ? buffers.input<float>(*source_) + corner : block.data, block.row_stride};
  for (const ElementwiseStep& step : steps_) {
    step.run(buffers, current, block, rows.begin, columns.begin, row_step);
    current.data = block.data;
  }
}

}  // namespace mxflow::runtime::cpu
