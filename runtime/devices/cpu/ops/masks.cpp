// Casts, comparisons and selections in the types that ports, masks and indices have.
#include <functional>

#include "runtime/devices/cpu/ops/block_loop.h"
#include "runtime/devices/cpu/ops/operators.h"

namespace mxflow::runtime::cpu {
namespace {

// Calls `row(buffers, offsets, columns)` for each row of each block. Tensor 0 is the result, and the operands follow.
template <class Row>
Kernel broadcast_rows(const Call& call, const Target& target, Row row) {
  const dfp::Ints sizes = call.output().sizes();
  const auto strides = [&](size_t input) {
    return reference::broadcast_strides(call.has(input) ? call.input(input).sizes() : dfp::Ints(), sizes.size());
  };
  const BlockLoop loop(
      reference::StridedLoop(sizes, {reference::dense_strides(sizes), strides(0), strides(1), strides(2)}));
  const Tasks blocks(loop.count(), static_cast<double>(call.output().element_count()), target.threads);
  const auto run = [=](const Buffers& buffers) {
    blocks.run(buffers, [&](Range range, int) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        BlockLoop::Part part = loop.part(index);
        for (int64_t i = 0; i < part.rows.size; ++i) {
          row(buffers, part.offsets, part.columns);
          for (size_t tensor = 0; tensor < part.offsets.size(); ++tensor) {
            part.offsets[tensor] += part.rows.strides[tensor];
          }
        }
      }
    });
  };
  return {.run = run, .name = std::string(call.op->name())};
}

// Calls `each(i)` for i from 0 to `count`, in runs of a length that the compiler can make vectors of.
template <class Each>
void in_runs(int64_t count, const Each& each) {
  constexpr int64_t kRun = 16;
  int64_t first = 0;
  for (; first + kRun <= count; first += kRun) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < kRun; ++i) each(first + i);
  }
  for (; first < count; ++first) each(first);
}

template <class From>
Kernel cast_to_float(const Call& call, const Target& target) {
  return broadcast_rows(
      call, target,
      [&kernels = target.kernels](const Buffers& buffers, const BlockLoop::Offsets& offsets, BlockLoop::Axis columns) {
        const From* x = buffers.input<From>(0) + offsets[1];
        float* result = buffers.output<float>() + offsets[0];
        if (sizeof(From) == 1) {
          kernels.widen(reinterpret_cast<const uint8_t*>(x), columns.size, result);
        } else {
          in_runs(columns.size, [=](int64_t i) { result[i] = static_cast<float>(x[i]); });
        }
      });
}

template <class From, class To>
std::optional<Kernel> cast_with(void (*convert)(const From*, int64_t, To*), const Call& call, const Target& target) {
  if (convert == nullptr) return std::nullopt;
  return broadcast_rows(call, target,
                        [convert](const Buffers& buffers, const BlockLoop::Offsets& offsets, BlockLoop::Axis columns) {
                          convert(buffers.input<From>(0) + offsets[1], columns.size, buffers.output<To>() + offsets[0]);
                        });
}

template <class T, class Holds>
Kernel compare_with(const Call& call, const Target& target) {
  return broadcast_rows(call, target,
                        [](const Buffers& buffers, const BlockLoop::Offsets& offsets, BlockLoop::Axis columns) {
                          const T* a = buffers.input<T>(0) + offsets[1];
                          const T* b = buffers.input<T>(1) + offsets[2];
                          uint8_t* result = buffers.output<uint8_t>() + offsets[0];
                          if (columns.strides[1] == 0) {
                            in_runs(columns.size, [=, fixed = *a](int64_t i) { result[i] = Holds()(fixed, b[i]); });
                          } else if (columns.strides[2] == 0) {
                            in_runs(columns.size, [=, fixed = *b](int64_t i) { result[i] = Holds()(a[i], fixed); });
                          } else {
                            in_runs(columns.size, [=](int64_t i) { result[i] = Holds()(a[i], b[i]); });
                          }
                        });
}

template <class T>
Kernel compare(const Call& call, const Target& target) {
  const dfp::Comparison function = call.op->as<dfp::Compare>()->function;
  if (function == dfp::Comparison::kEqual) return compare_with<T, std::equal_to<>>(call, target);
  return function == dfp::Comparison::kLess ? compare_with<T, std::less<>>(call, target)
                                            : compare_with<T, std::less_equal<>>(call, target);
}

}  // namespace

std::optional<Kernel> make_cast(const Call& call, const Target& target) {
  const ElementType from = call.input(0).element;
  const ElementType to = call.output().element;
  if (from == ElementType::kFloat32) return cast_with(target.kernels.find_halves(to).narrow, call, target);
  if (to != ElementType::kFloat32) return std::nullopt;
  if (from == ElementType::kUint8 || from == ElementType::kBool) return cast_to_float<uint8_t>(call, target);
  if (from == ElementType::kInt32) return cast_to_float<int32_t>(call, target);
  if (from == ElementType::kInt64) return cast_to_float<int64_t>(call, target);
  return cast_with(target.kernels.find_halves(from).widen, call, target);
}

std::optional<Kernel> make_compare(const Call& call, const Target& target) {
  const ElementType type = call.input(0).element;
  if (type == ElementType::kFloat32) return compare<float>(call, target);
  if (type == ElementType::kInt32) return compare<int32_t>(call, target);
  if (type == ElementType::kInt64) return compare<int64_t>(call, target);
  return std::nullopt;
}

std::optional<Kernel> make_select(const Call& call, const Target& target) {
  if (call.output().element != ElementType::kFloat32) return std::nullopt;
  return broadcast_rows(call, target,
                        [](const Buffers& buffers, const BlockLoop::Offsets& offsets, BlockLoop::Axis columns) {
                          const uint8_t* condition = buffers.input<uint8_t>(0) + offsets[1];
                          // As bits, so that the choice is a mask and no branch.
                          const uint32_t* a = buffers.input<uint32_t>(1) + offsets[2];
                          const uint32_t* b = buffers.input<uint32_t>(2) + offsets[3];
                          uint32_t* result = buffers.output<uint32_t>() + offsets[0];
                          for (int64_t i = 0; i < columns.size; ++i) {
                            const uint32_t mask = condition[i * columns.strides[1]] != 0 ? ~0U : 0U;
                            result[i] = (a[i * columns.strides[2]] & mask) | (b[i * columns.strides[3]] & ~mask);
                          }
                        });
}

}  // namespace mxflow::runtime::cpu
