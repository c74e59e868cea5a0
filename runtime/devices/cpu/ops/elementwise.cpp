// Element-wise arithmetic, alone and in chains.
#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/cpu/gemm/converting_chain.h"
#include "runtime/devices/cpu/ops/block_loop.h"
#include "runtime/devices/cpu/ops/operators.h"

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
constexpr int64_t kChainElements = 2048;

// Calls `run(buffers, rows, columns, thread)` for each block of the calls' result.
template <class Run>
std::function<void(const Buffers&)> by_blocks(std::span<const Call> calls, int64_t columns, int threads, Run run) {
  const int64_t elements = calls[0].output().element_count();
  const int64_t rows = elements / columns;
  const int64_t block_rows = std::max<int64_t>(1, kChainElements / columns);
  const int64_t across = divide_up(columns, kChainElements);
  const Tasks blocks(divide_up(rows, block_rows) * across, static_cast<double>(elements * calls.size()) / 2, threads);
  return [=, run = std::move(run)](const Buffers& buffers) {
    blocks.run(buffers, [&](Range range, int thread) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const int64_t row = index / across * block_rows;
        const int64_t column = index % across * kChainElements;
        run(buffers, {row, std::min(rows, row + block_rows)}, {column, std::min(columns, column + kChainElements)},
            thread);
      }
    });
  };
}

std::optional<Kernel> float_chain(std::span<const Call> calls, int64_t columns, const Target& target) {
  const int64_t elements = calls[0].output().element_count();
  const size_t source = calls[0].input(0).element_count() == elements ? 0 : 1;
  if (calls[0].input(source).element_count() != elements) return std::nullopt;
  std::optional<Epilogue> chain = Epilogue::match_chain(calls, source, columns, target.kernels);
  if (!chain) return std::nullopt;
  return Kernel{.run = by_blocks(calls, columns, target.threads,
                                 [chain = std::move(*chain)](const Buffers& buffers, Range rows, Range part, int) {
                                   chain.finish(buffers, rows, part);
                                 }),
                .tie = source};
}

std::optional<Kernel> converting_chain(std::span<const Call> calls, int64_t columns, const Target& target) {
  std::optional<ConvertingChain> chain = ConvertingChain::match(calls, columns, target);
  if (!chain) return std::nullopt;
  Kernel kernel;
  const ThreadScratch<float> work(kernel, kChainElements, target.threads);
  kernel.run = by_blocks(calls, columns, target.threads,
                         [work, chain = std::move(*chain)](const Buffers& buffers, Range rows, Range part, int thread) {
                           chain.run(buffers, rows, part, work.in(buffers, thread), part.size());
                         });
  return kernel;
}

// Sees the result as a matrix whose rows are as long as the operands' broadcasting allows.
std::optional<Kernel> match_chain(std::span<const Call> calls, const Target& target) {
  const bool converts = std::any_of(calls.begin(), calls.end(), [](const Call& call) {
    return call.op->as<dfp::Quantize>() || call.op->as<dfp::Dequantize>();
  });
  const dfp::TensorType& result = calls[0].output();
  int64_t columns = result.element_count();
  for (int64_t axis = 0; axis <= result.rank(); ++axis) {
    if (std::optional<Kernel> kernel = (converts ? converting_chain : float_chain)(calls, columns, target))
      return kernel;
    if (axis < result.rank()) columns /= result.dim(axis).number();
    if (columns < target.kernels.lanes / 2) break;
  }
  return std::nullopt;
}

std::string name_of_step(const dfp::Op& op) {
  if (const auto* binary = op.as<dfp::Binary>()) return dfp::enumerator_name(binary->function);
  if (const auto* unary = op.as<dfp::Unary>()) return dfp::enumerator_name(unary->function);
  return std::string(op.name());
}

}  // namespace

std::optional<Kernel> make_chain(std::span<const Call> calls, const Target& target) {
  if (calls[0].output().element != ElementType::kFloat32 && !calls[0].op->as<dfp::Quantize>()) return std::nullopt;
  std::optional<Kernel> kernel = match_chain(calls, target);
  if (!kernel && calls.size() == 1 && calls[0].op->as<dfp::Binary>()) kernel = make_binary(calls[0], target);
  if (kernel) kernel->name = calls.size() > 1 ? "chain" : name_of_step(*calls[0].op);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
