// Element-wise operators on their own.
#include "runtime/devices/cpu/block_loop.h"
#include "runtime/devices/cpu/operators.h"

namespace mxflow::runtime::cpu {
namespace {

// Calls `map(buffers, first, count)` for runs of whole cache lines of the result.
template <class Map>
Kernel map_runs(const Call& call, const Target& target, const char* name, Map map) {
  const int64_t count = call.output().element_count();
  const Tasks lines(divide_up(count, kLineFloats), static_cast<double>(count), target.threads);
  const auto run = [=](const Buffers& buffers) {
    lines.run(buffers, [&](Range range, int) {
      const int64_t first = range.begin * kLineFloats;
      map(buffers, first, std::min(range.end * kLineFloats, count) - first);
    });
  };
  return {.run = run, .name = name};
}

}  // namespace

std::optional<Kernel> make_unary(const Call& call, const Target& target) {
  const dfp::Unary op = *call.op->as<dfp::Unary>();
  if (call.output().element != ElementType::kFloat32 || !is_tuned(op.function)) return std::nullopt;
  return map_runs(call, target, dfp::enumerator_name(op.function),
                  [op, unary = target.kernels.unary](const Buffers& buffers, int64_t first, int64_t count) {
                    unary(op, {buffers.input<float>(0) + first}, {buffers.output<float>() + first, 0, 1, count});
                  });
}

// The cast of a model that takes pixels as bytes.
std::optional<Kernel> make_cast(const Call& call, const Target& target) {
  if (call.input(0).element != ElementType::kUint8 || call.output().element != ElementType::kFloat32) {
    return std::nullopt;
  }
  return map_runs(call, target, "cast",
                  [widen = target.kernels.widen](const Buffers& buffers, int64_t first, int64_t count) {
                    widen(buffers.input<uint8_t>(0) + first, count, buffers.output<float>() + first);
                  });
}

std::optional<Kernel> make_binary(const Call& call, const Target& target) {
  const dfp::BinaryFunction function = call.op->as<dfp::Binary>()->function;
  if (call.output().element != ElementType::kFloat32 || !is_tuned(function)) return std::nullopt;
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
  return Kernel{.run = run, .name = dfp::enumerator_name(function)};
}

}  // namespace mxflow::runtime::cpu
