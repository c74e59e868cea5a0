// Means and softmax over a run of neighbouring axes.
#include "dfp-format/ops/reduction.h"

#include "runtime/devices/cpu/operators.h"

namespace mxflow::runtime::cpu {
namespace {

using LineKernel = decltype(Kernels::mean);

// Runs `kernel` along the given axes of the input. A line gives one result, or as many as it has with `keeps_lines`.
Kernel along_axes(const Call& call, Range axes, LineKernel kernel, bool keeps_lines, const Target& target) {
  constexpr int64_t kBlockColumns = 32;
  const dfp::Ints sizes = call.input(0).sizes();
  const std::span<const int64_t> all = sizes;
  const int64_t outer = dfp::element_count(all.first(axes.begin));
  const int64_t length = dfp::element_count(all.subspan(axes.begin, axes.size()));
  const int64_t inner = dfp::element_count(all.subspan(axes.end));
  const int64_t blocks = divide_up(inner, kBlockColumns);
  const int64_t results = keeps_lines ? length : 1;
  const double cycles_per_element = keeps_lines ? 2 : 0.5;
  const Tasks tasks(outer * blocks, static_cast<double>(outer * length * inner) * cycles_per_element, target.threads);
  return {[=](const Buffers& buffers) {
    tasks.run(buffers, [&](Range range, int) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const int64_t slab = index / blocks;
        const int64_t column = index % blocks * kBlockColumns;
        kernel(buffers.input<float>(0) + slab * length * inner + column, length, inner,
               std::min(kBlockColumns, inner - column), buffers.output<float>() + slab * results * inner + column);
      }
    });
  }};
}

}  // namespace

std::optional<Kernel> make_reduce(const Call& call, const Target& target) {
  const dfp::Reduce& reduce = *call.op->as<dfp::Reduce>();
  const dfp::Ints axes = *reduce.axes(call.operands());
  if (reduce.function != dfp::ReduceFunction::kMean || call.output().element != ElementType::kFloat32 ||
      call.input(0).element_count() == 0 || axes.empty() || axes.back() - axes.front() + 1 != axes.size()) {
    return std::nullopt;
  }
  Kernel kernel = along_axes(call, {axes.front(), axes.back() + 1}, target.kernels.mean, false, target);
  kernel.name = "mean";
  return kernel;
}

std::optional<Kernel> make_softmax(const Call& call, const Target& target) {
  if (call.output().element != ElementType::kFloat32 || call.op->as<dfp::Softmax>()->log) return std::nullopt;
  const int64_t axis = dfp::normalize_axis(call.op->as<dfp::Softmax>()->axis, call.input(0).rank());
  Kernel kernel = along_axes(call, {axis, axis + 1}, target.kernels.softmax, true, target);
  kernel.name = "softmax";
  return kernel;
}

}  // namespace mxflow::runtime::cpu
