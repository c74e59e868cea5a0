// Element-wise operators on their own.
#include "runtime/devices/cpu/block_loop.h"
#include "runtime/devices/cpu/operators.h"

namespace mxflow::runtime::cpu {

std::optional<Kernel> make_unary(const Call& call, const Target& target) {
  if (call.output().element != ElementType::kFloat32) return std::nullopt;
  const dfp::Unary op = *call.op->as<dfp::Unary>();
  constexpr int64_t kLineFloats = 16;
  const int64_t count = call.output().element_count();
  const Tasks lines(divide_up(count, kLineFloats), static_cast<double>(count), target.threads);
  const auto run = [=, unary = target.kernels.unary](const Buffers& buffers) {
    lines.run(buffers, [&](Range range, int) {
      const int64_t first = range.begin * kLineFloats;
      unary(op, {buffers.input<float>(0) + first},
            {buffers.output<float>() + first, 0, 1, std::min(range.end * kLineFloats, count) - first});
    });
  };
  return Kernel{.run = run, .name = names_of(op.function)[static_cast<size_t>(op.function)]};
}

std::optional<Kernel> make_binary(const Call& call, const Target& target) {
  if (call.output().element != ElementType::kFloat32) return std::nullopt;
  const dfp::BinaryFunction function = call.op->as<dfp::Binary>()->function;
  const dfp::Ints sizes = call.output().sizes();
  const BlockLoop loop(reference::StridedLoop(
      sizes, {reference::dense_strides(sizes), reference::broadcast_strides(call.input(0).sizes(), sizes.size()),
              reference::broadcast_strides(call.input(1).sizes(), sizes.size())}));
  const Tasks blocks(loop.count(), static_cast<double>(call.output().element_count()) / 2, target.threads);
  const auto run = [=, binary = target.kernels.binary](const Buffers& buffers) {
    blocks.run(buffers, [&](Range range, int) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        const BlockLoop::Part part = loop.part(index);
        const auto operand = [&](size_t input) {
          return Matrix{buffers.input<float>(input) + part.offsets[input + 1], part.rows.strides[input + 1],
                        part.columns.strides[input + 1]};
        };
        binary(function, operand(0), operand(1),
               {buffers.output<float>() + part.offsets[0], part.rows.strides[0], part.rows.size, part.columns.size});
      }
    });
  };
  return Kernel{.run = run, .name = names_of(function)[static_cast<size_t>(function)]};
}

}  // namespace mxflow::runtime::cpu
