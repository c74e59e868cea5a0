// Reference kernels of the reductions.
#include "dfp-format/core/ops/reduction.h"

#include <algorithm>
#include <cmath>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {
namespace {

// Two loops that together walk a tensor: one over the chosen axes, and one over the others.
struct AxisSplit {
  StridedLoop kept;
  StridedLoop chosen;
};

AxisSplit split_axes(const dfp::TensorType& x, const dfp::Ints& axes) {
  dfp::Ints kept = x.sizes();
  dfp::Ints chosen(kept.size(), 1);
  const dfp::Ints strides = dense_strides(kept);
  for (const int64_t axis : axes) std::swap(kept[axis], chosen[axis]);
  return {StridedLoop(kept, {strides}), StridedLoop(chosen, {strides})};
}

// 128 bits hold the sum of any tensor of integers.
template <class Value>
struct Mean {
  std::conditional_t<std::is_integral_v<Value>, __int128_t, double> sum = 0;
  int64_t count = 0;

  explicit Mean(ElementType /*type*/) {}
  void add(Value value) {
    sum += value;
    ++count;
  }
  Value result() const {
    return count == 0 ? std::numeric_limits<Value>::quiet_NaN() : static_cast<Value>(sum / count);
  }
};

template <class Value>
struct Sum {
  Wrapping<Value> sum = 0;

  explicit Sum(ElementType /*type*/) {}
  void add(Value value) { sum += value; }
  Value result() const { return sum; }
};

template <class Value>
struct Product {
  Wrapping<Value> product = 1;

  explicit Product(ElementType /*type*/) {}
  void add(Value value) { product *= value; }
  Value result() const { return product; }
};

// The greatest or the least value of a type, infinities included.
template <class Value>
Value end_of_range(ElementType type, bool greatest) {
  if (type == ElementType::kBool) return greatest ? 1 : 0;
  const double infinity = greatest ? HUGE_VAL : -HUGE_VAL;
  const Tensor saturated = dfp::tensor_from_doubles(type, {}, {&infinity, 1});
  Value value{};
  Access<Value>(type).load(saturated.bytes().data(), 0, 1, &value);
  return value;
}

template <class Value>
struct Minimum {
  Value least;

  explicit Minimum(ElementType type) : least(end_of_range<Value>(type, true)) {}
  void add(Value value) { least = value < least || std::isnan(value) ? value : least; }
  Value result() const { return least; }
};

template <class Value>
struct Maximum {
  Value greatest;

  explicit Maximum(ElementType type) : greatest(end_of_range<Value>(type, false)) {}
  void add(Value value) { greatest = exceeds(value, greatest) ? value : greatest; }
  Value result() const { return greatest; }
};

template <template <class> class Accumulator>
Kernel reduce_with(const Call& call) {
  const AxisSplit loops = split_axes(call.input(0), *call.op->as<dfp::Reduce>()->axes(call.operands()));
  return visit_compute_type(call.input(0).element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    const Accumulator<Value> empty(call.input(0).element);
    return {[loops, empty, access = Access<Value>(call.input(0).element)](const Buffers& buffers) {
      std::array<Value, kRunLength> values;
      int64_t output = 0;
      loops.kept.for_each([&](const StridedLoop::Offsets& start) {
        Accumulator<Value> accumulator = empty;
        loops.chosen.for_each_run(kRunLength, [&](const StridedLoop::Offsets& offsets, int64_t count) {
          access.load(buffers.inputs[0], start[0] + offsets[0], count, values.data(), loops.chosen.row().strides[0]);
          for (int64_t i = 0; i < count; ++i) accumulator.add(values[i]);
        });
        const Value result = accumulator.result();
        access.store(buffers.outputs[0], output++, 1, &result);
      });
    }};
  });
}

Kernel reduce(const Call& call) {
  const dfp::ReduceFunction function = call.op->as<dfp::Reduce>()->function;
  // clang-format off
  switch (function) {
    case dfp::ReduceFunction::kMean: return reduce_with<Mean>(call);
    case dfp::ReduceFunction::kSum: return reduce_with<Sum>(call);
    case dfp::ReduceFunction::kProduct: return reduce_with<Product>(call);
    case dfp::ReduceFunction::kMinimum: return reduce_with<Minimum>(call);
    case dfp::ReduceFunction::kMaximum: return reduce_with<Maximum>(call);
  }
  // clang-format on
  fail(ErrorKind::kInternal, "reduce function {} does not exist", static_cast<int>(function));
}

Kernel softmax(const Call& call) {
  const dfp::TensorType& x = call.input(0);
  const AxisSplit loops = split_axes(x, {dfp::normalize_axis(call.op->as<dfp::Softmax>()->axis, x.rank())});
  const Access<double> access(x.element);
  const int64_t count = loops.chosen.row().size;
  const int64_t stride = loops.chosen.row().strides[0];

  Kernel kernel;
  const ScratchArray<double> value_array(kernel, count);
  kernel.run = [=, lines = loops.kept, log = call.op->as<dfp::Softmax>()->log](const Buffers& buffers) {
    double* values = value_array.in(buffers);
    lines.for_each([&](const StridedLoop::Offsets& start) {
      access.load(buffers.inputs[0], start[0], count, values, stride);
      const double largest = *std::max_element(values, values + count);
      double sum = 0;
      for (int64_t i = 0; i < count; ++i) {
        const double power = std::exp(values[i] - largest);
        values[i] = log ? values[i] - largest : power;
        sum += power;
      }
      const double log_sum = std::log(sum);
      for (int64_t i = 0; i < count; ++i) values[i] = log ? values[i] - log_sum : values[i] / sum;
      access.store(buffers.outputs[0], start[0], count, values, stride);
    });
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> reduction_kernels() { return {{"reduce", reduce}, {"softmax", softmax}}; }

}  // namespace mxflow::runtime::reference
