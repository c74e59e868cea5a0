// Element-wise arithmetic, alone and in chains.
#include "runtime/devices/cpu/block_loop.h"
#include "runtime/devices/cpu/operators.h"

namespace mxflow::runtime::cpu {
namespace {

// For any broadcasting.
std::optional<Kernel> make_binary(const Call& call, const Target& target) {
  const BinaryKernel binary = target.kernels.find_binary(call.op->as<dfp::Binary>()->function);
  if (binary == nullptr) return std::nullopt;
  const dfp::Ints sizes = call.output().sizes();
  const BlockLoop loop(reference::StridedLoop(
      sizes, {reference::dense_strides(sizes), reference::broadcast_strides(call.input(0).sizes(), sizes.size()),
              reference::broadcast_strides(call.input(1).sizes(), sizes.size())}));
  const Tasks blocks(loop.count(), static_cast<double>(call.output().element_count()) / 2, target.threads);
  const auto run = [=](const Buffers& buffers) {
    blocks.run(buffers, [&](Range range, int) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const BlockLoop::Part part = loop.part(index);
        const auto operand = [&](size_t input) {
          return Matrix{buffers.input<float>(input) + part.offsets[input + 1], part.rows.strides[input + 1],
                        part.columns.strides[input + 1]};
        };
        binary(operand(0), operand(1),
               {buffers.output<float>() + part.offsets[0], part.rows.strides[0], part.rows.size, part.columns.size});
      }
    });
  };
  return Kernel{run};
}

// Runs all steps over one block of the first-level cache's size before the next.
Kernel run_chain(Epilogue chain, int64_t elements, int64_t columns, size_t steps, const Target& target) {
  constexpr int64_t kBlockElements = 2048;
  const int64_t rows = elements / columns;
  const int64_t block_rows = std::max<int64_t>(1, kBlockElements / columns);
  const int64_t across = divide_up(columns, kBlockElements);
  const Tasks blocks(divide_up(rows, block_rows) * across, static_cast<double>(elements * steps) / 2, target.threads);
  return {[=, chain = std::move(chain)](const Buffers& buffers) {
    blocks.run(buffers, [&](Range range, int) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const int64_t row = index / across * block_rows;
        const int64_t column = index % across * kBlockElements;
        chain.finish(buffers, {row, std::min(rows, row + block_rows)},
                     {column, std::min(columns, column + kBlockElements)});
      }
    });
  }};
}

// Sees the result as a matrix whose rows are as long as the operands' broadcasting allows.
std::optional<Kernel> match_chain(std::span<const Call> calls, const Target& target) {
  const Call& first = calls[0];
  const int64_t elements = first.output().element_count();
  const size_t source = first.input(0).element_count() == elements ? 0 : 1;
  if (first.input(source).element_count() != elements) return std::nullopt;
  int64_t columns = elements;
  for (int64_t axis = 0; axis <= first.output().rank(); ++axis) {
    if (std::optional<Epilogue> chain = Epilogue::match_chain(calls, source, columns, target.kernels)) {
      return run_chain(std::move(*chain), elements, columns, calls.size(), target);
    }
    if (axis < first.output().rank()) columns /= first.output().dim(axis).number();
    if (columns < target.kernels.lanes / 2) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> make_chain(std::span<const Call> calls, const Target& target) {
  if (calls[0].output().element != ElementType::kFloat32) return std::nullopt;
  std::optional<Kernel> kernel = match_chain(calls, target);
  const auto* binary = calls[0].op->as<dfp::Binary>();
  if (!kernel && calls.size() == 1 && binary != nullptr) kernel = make_binary(calls[0], target);
  if (kernel) {
    kernel->name = calls.size() > 1    ? "chain"
                   : binary != nullptr ? dfp::enumerator_name(binary->function)
                                       : dfp::enumerator_name(calls[0].op->as<dfp::Unary>()->function);
  }
  return kernel;
}

}  // namespace mxflow::runtime::cpu
