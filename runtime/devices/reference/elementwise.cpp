// Reference kernels of the element-wise operators.
#include "dfp-format/ops/elementwise.h"

#include <algorithm>
#include <cmath>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {
namespace {

// A kernel that loads runs of operand 0, lets `change(values, count)` work on them, and stores them as the result.
template <class Value, class Change>
Kernel map_runs(const Call& call, Change change) {
  const Access<Value> from(call.input(0).element);
  const Access<Value> to(call.output().element);
  const int64_t total = call.output().element_count();
  return {[=](const Buffers& buffers) {
    std::array<Value, kRunLength> values;
    for (int64_t first = 0; first < total; first += kRunLength) {
      const int64_t count = std::min(kRunLength, total - first);
      from.load(buffers.inputs[0], first, count, values.data());
      change(values.data(), count);
      to.store(buffers.outputs[0], first, count, values.data());
    }
  }};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double apply(const dfp::Unary& op, double x) {
  // clang-format off
  switch (op.function) {
    case dfp::UnaryFunction::kClamp: return std::min<double>(std::max<double>(x, op.alpha), op.beta);
    case dfp::UnaryFunction::kExp: return std::exp(x);
    case dfp::UnaryFunction::kSigmoid: return sigmoid(x);
    case dfp::UnaryFunction::kSilu: return x * sigmoid(x);
    case dfp::UnaryFunction::kSqrt: return std::sqrt(x);
  }
  // clang-format on
  fail(ErrorKind::kInternal, "unary function {} does not exist", static_cast<int>(op.function));
}

Kernel unary(const Call& call) {
  return map_runs<double>(call, [op = *call.op->as<dfp::Unary>()](double* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) values[i] = apply(op, values[i]);
  });
}

Kernel cast(const Call& call) {
  return visit_compute_type(call.input(0).element, [&]<class Value>(std::type_identity<Value>) {
    return map_runs<Value>(call, [](Value* /*values*/, int64_t /*count*/) {});
  });
}

template <class Value>
Value divide(Value a, Value b) {
  if constexpr (std::is_integral_v<Value>) {
    if (b == 0) invalid("an integer is divided by zero");
    if (std::is_signed_v<Value> && b == static_cast<Value>(-1)) return -Wrapping<Value>(a);
  }
  return a / b;
}

// a[i] = function(a[i], b[i])
template <class Value>
void combine(dfp::BinaryFunction function, Value* a, const Value* b, int64_t count) {
  using Wide = Wrapping<Value>;
  const auto each = [&](auto operation) {
    for (int64_t i = 0; i < count; ++i) a[i] = static_cast<Value>(operation(a[i], b[i]));
  };
  // clang-format off
  switch (function) {
    case dfp::BinaryFunction::kAdd: return each([](Wide x, Wide y) { return x + y; });
    case dfp::BinaryFunction::kSubtract: return each([](Wide x, Wide y) { return x - y; });
    case dfp::BinaryFunction::kMultiply: return each([](Wide x, Wide y) { return x * y; });
    case dfp::BinaryFunction::kDivide: return each(divide<Value>);
    case dfp::BinaryFunction::kMinimum: return each([](Value x, Value y) { return y < x || std::isnan(y) ? y : x; });
    case dfp::BinaryFunction::kMaximum: return each([](Value x, Value y) { return exceeds(y, x) ? y : x; });
  }
  // clang-format on
}

Kernel binary(const Call& call) {
  const dfp::BinaryFunction function = call.op->as<dfp::Binary>()->function;
  const dfp::Ints sizes = call.output().sizes();
  const StridedLoop loop(sizes, {broadcast_strides(call.input(0).sizes(), sizes.size()),
                                 broadcast_strides(call.input(1).sizes(), sizes.size()), dense_strides(sizes)});
  return visit_compute_type(call.output().element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    return {[function, loop, access = Access<Value>(call.output().element)](const Buffers& buffers) {
      std::array<Value, kRunLength> a;
      std::array<Value, kRunLength> b;
      loop.for_each_run(kRunLength, [&](const StridedLoop::Offsets& offsets, int64_t count) {
        access.load(buffers.inputs[0], offsets[0], count, a.data(), loop.row().strides[0]);
        access.load(buffers.inputs[1], offsets[1], count, b.data(), loop.row().strides[1]);
        combine(function, a.data(), b.data(), count);
        access.store(buffers.outputs[0], offsets[2], count, a.data());
      });
    }};
  });
}

}  // namespace

std::vector<KernelEntry> elementwise_kernels() { return {{"unary", unary}, {"binary", binary}, {"cast", cast}}; }

}  // namespace mxflow::runtime::reference
