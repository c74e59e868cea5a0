// The element-wise steps that follow a convolution or matrix product.
#include "runtime/devices/cpu/epilogue.h"

namespace mxflow::runtime::cpu {
namespace {

bool is_made_by(std::span<const Call> calls, const dfp::Fact* value) {
  return std::any_of(calls.begin(), calls.end(), [&](const Call& call) { return call.outputs[0] == value; });
}

}  // namespace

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
  return chain.add(calls, calls[0], source, 0) && chain.add_following(calls) ? std::optional(std::move(chain))
                                                                             : std::nullopt;
}

bool Epilogue::add_following(std::span<const Call> calls) {
  size_t first_input = 0;
  for (size_t index = 1; index < calls.size(); ++index) {
    const Call& call = calls[index];
    first_input += calls[index - 1].inputs.size();
    const size_t position =
        std::find(call.inputs.begin(), call.inputs.end(), calls[index - 1].outputs[0]) - call.inputs.begin();
    if (call.output() != calls[0].output() || position == call.inputs.size() ||
        !add(calls, call, position, first_input)) {
      return false;
    }
  }
  return true;
}

bool Epilogue::add(std::span<const Call> calls, const Call& call, size_t position, size_t first_input) {
  const bool in_registers = !source_ && steps_.empty() && !clamp_;
  if (const auto* unary = call.op->as<dfp::Unary>()) {
    const UnaryKernel kernel = kernels_->find_unary(unary->function);
    if (unary->function == dfp::UnaryFunction::kClamp && in_registers) {
      clamp_ = {unary->alpha, unary->beta};
    } else {
      steps_.emplace_back(UnaryStep{kernel, *unary});
    }
    return kernel != nullptr;
  }
  const auto* binary = call.op->as<dfp::Binary>();
  const size_t other = 1 - position;
  if (binary == nullptr || is_made_by(calls, call.inputs[other])) return false;
  const std::optional<Matrix> operand = as_matrix(call.input(other), call.output(), columns_);
  if (!operand) return false;
  const BinaryKernel kernel = kernels_->find_binary(binary->function);
  const bool adds_rows = binary->function == dfp::BinaryFunction::kAdd && operand->column_stride == 1 && in_registers;
  if (adds_rows && operand->row_stride == 0 && !bias_) {
    bias_ = first_input + other;
  } else if (adds_rows && operand->row_stride != 0 && !residual_ && adds_residual_) {
    residual_ = first_input + other;
  } else {
    steps_.emplace_back(
        BinaryStep{kernel, first_input + other, operand->row_stride, operand->column_stride, other == 0});
  }
  return kernel != nullptr;
}

void Epilogue::finish(const Buffers& buffers, Range rows, Range columns, int64_t row_step) const {
  const int64_t corner = rows.begin * columns_ + columns.begin;
  const Block block{buffers.output<float>() + corner, row_step * columns_, rows.size(), columns.size()};
  // Short rows are quicker as one long one, where no operand tells them apart.
  const Block line = block.columns == block.row_stride ? Block{block.data, 0, 1, block.rows * block.columns} : block;
  Matrix current{source_ ? buffers.input<float>(*source_) + corner : block.data, block.row_stride};
  for (const auto& step : steps_) {
    if (const auto* unary = std::get_if<UnaryStep>(&step)) {
      unary->kernel(unary->op, current, line);
    } else if (const auto* binary = std::get_if<BinaryStep>(&step)) {
      const int64_t offset = rows.begin * binary->row_stride + columns.begin * binary->column_stride;
      const Matrix operand{buffers.input<float>(binary->operand) + offset, row_step * binary->row_stride,
                           binary->column_stride};
      binary->kernel(binary->operand_first ? operand : current, binary->operand_first ? current : operand,
                     binary->row_stride == binary->column_stride * columns_ ? line : block);
    }
    current.data = block.data;
  }
}

}  // namespace mxflow::runtime::cpu
