// Reference kernels of the element-wise operators.
#include "dfp-format/core/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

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

double hard_sigmoid(double x, double alpha, double beta) { return std::min(std::max(alpha * x + beta, 0.0), 1.0); }

double snap(double x, double step, double lowest) {
  const double steps = dfp::convert_element<float>(x / step);
  return std::min(std::max(std::isnan(steps) ? lowest : std::nearbyint(steps), lowest), lowest + UINT8_MAX) * step;
}

double round_to_half(double x) {
  const auto rounded = static_cast<double>(dfp::Float16(x));
  return std::isinf(rounded) ? x : rounded;
}

double apply(const dfp::Unary& op, double x) {
  using enum dfp::UnaryFunction;
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // clang-format off
  switch (op.function) {
    case kClamp: return std::min<double>(std::max<double>(x, op.alpha), op.beta);
    case kExp: return std::exp(x);
    case kSigmoid: return sigmoid(x);
    case kSilu: return x * sigmoid(x);
    case kSqrt: return std::sqrt(x);
    case kAbs: return std::abs(x);
    case kNegate: return -x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kLog: return std::log(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kTanh: return std::tanh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kErf: return std::erf(x);
    case kGelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case kGeluTanh: return x * sigmoid(2 * kRootOfTwoOverPi * (x + 0.044715 * x * x * x));
    case kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case kLeakyRelu: return x < 0 ? op.alpha * x : x;
    case kElu: return x < 0 ? op.alpha * std::expm1(x) : x;
    case kHardSigmoid: return hard_sigmoid(x, op.alpha, op.beta);
    case kHardSwish: return x * hard_sigmoid(x, 1.0 / 6, 0.5);
    case kSnap: return snap(x, op.alpha, op.beta);
    case kRoundToHalf: return round_to_half(x);
  }
  // clang-format on
  fail(ErrorKind::kInternal, "unary function {} does not exist", static_cast<int>(op.function));
}

Kernel unary(const Call& call) {
  return map_runs<double>(call, [op = *call.op->as<dfp::Unary>()](double* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) values[i] = apply(op, values[i]);
  });
}

// As dfp::Cast defines it, before the result is cut to its width.
int64_t whole_part(double x, double limit, bool takes_twice_as_much) {
  const double whole = std::trunc(x);
  if (whole >= limit && takes_twice_as_much) {
    return whole < 2 * limit ? static_cast<int64_t>(static_cast<uint64_t>(whole)) : 0;
  }
  return static_cast<int64_t>(whole >= -limit && whole < limit ? whole : -limit);
}

Kernel wrapping_cast(const Call& call) {
  const Access<double> from(call.input(0).element);
  const Access<int64_t> to(call.output().element);
  const ElementType type = call.output().element;
  const double limit = dfp::size_of(type) == 8 ? 0x1p63 : 0x1p31;
  const bool takes_twice_as_much = type == ElementType::kUint32 || type == ElementType::kUint64;
  const int64_t total = call.output().element_count();
  return {[=](const Buffers& buffers) {
    std::array<double, kRunLength> values;
    std::array<int64_t, kRunLength> wholes;
    for (int64_t first = 0; first < total; first += kRunLength) {
      const int64_t count = std::min(kRunLength, total - first);
      from.load(buffers.inputs[0], first, count, values.data());
      for (int64_t i = 0; i < count; ++i) wholes[i] = whole_part(values[i], limit, takes_twice_as_much);
      to.store(buffers.outputs[0], first, count, wholes.data());
    }
  }};
}

Kernel cast(const Call& call) {
  const bool gives_integers = dfp::is_float(call.input(0).element) && dfp::is_integer(call.output().element);
  if (gives_integers && call.op->as<dfp::Cast>()->wraps) return wrapping_cast(call);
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

template <class Value>
Value remainder(Value a, Value b) {
  if constexpr (std::is_integral_v<Value>) {
    return Wrapping<Value>(a) - Wrapping<Value>(divide(a, b)) * b;
  } else {
    return std::fmod(a, b);
  }
}

template <class Value>
Value modulo(Value a, Value b) {
  const Value rest = remainder(a, b);
  if (std::signbit(rest) == std::signbit(b)) return rest;
  return rest == 0 ? -rest : rest + b;
}

template <class Value>
Value power(Value base, Value exponent) {
  if constexpr (std::is_integral_v<Value>) {
    const bool inverts = std::cmp_less(exponent, 0);
    Wrapping<Value> factor = inverts ? divide<Value>(1, base) : base;
    Wrapping<Value> result = 1;
    for (uint64_t bits = inverts ? -static_cast<uint64_t>(exponent) : exponent; bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result *= factor;
      factor *= factor;
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

// a[i] = function(a[i], b[i])
template <class Value>
void combine(dfp::BinaryFunction function, Value* a, const Value* b, int64_t count) {
  using enum dfp::BinaryFunction;
  using Wide = Wrapping<Value>;
  using Bits = uint64_t;  // The rule keeps floats from the functions that take these.
  const auto each = [&](auto operation) {
    for (int64_t i = 0; i < count; ++i) a[i] = static_cast<Value>(operation(a[i], b[i]));
  };
  // clang-format off
  switch (function) {
    case kAdd: return each([](Wide x, Wide y) { return x + y; });
    case kSubtract: return each([](Wide x, Wide y) { return x - y; });
    case kMultiply: return each([](Wide x, Wide y) { return x * y; });
    case kDivide: return each(divide<Value>);
    case kMinimum: return each([](Value x, Value y) { return y < x || std::isnan(y) ? y : x; });
    case kMaximum: return each([](Value x, Value y) { return exceeds(y, x) ? y : x; });
    case kPower: return each(power<Value>);
    case kRemainder: return each(remainder<Value>);
    case kModulo: return each(modulo<Value>);
    case kAnd: return each([](Bits x, Bits y) { return x & y; });
    case kOr: return each([](Bits x, Bits y) { return x | y; });
    case kXor: return each([](Bits x, Bits y) { return x ^ y; });
    case kShiftLeft: return each([](Bits x, Bits y) { return y < 64 ? x << y : 0; });
    case kShiftRight: return each([](Bits x, Bits y) { return y < 64 ? x >> y : 0; });
    case kLeakyRelu: return each([](Value x, Wide y) { return std::signbit(x) && x != 0 ? x * y : x; });
  }
  // clang-format on
}

// a[i] = 1 if function(a[i], b[i]) holds, and 0 if not.
template <class Value>
void combine(dfp::Comparison function, Value* a, const Value* b, int64_t count) {
  const bool if_less = function != dfp::Comparison::kEqual;
  const bool if_equal = function != dfp::Comparison::kLess;
  for (int64_t i = 0; i < count; ++i) a[i] = (if_less && a[i] < b[i]) || (if_equal && a[i] == b[i]) ? 1 : 0;
}

dfp::Ints strides_of(const Call& call, size_t input) {
  return broadcast_strides(call.input(input).sizes(), call.output().rank());
}

template <class Op>
Kernel pairwise(const Call& call) {
  const auto function = call.op->as<Op>()->function;
  const dfp::Ints sizes = call.output().sizes();
  const StridedLoop loop(sizes, {strides_of(call, 0), strides_of(call, 1), dense_strides(sizes)});
  return visit_compute_type(call.input(0).element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    const Access<Value> from(call.input(0).element);
    const Access<Value> to(call.output().element);
    return {[=](const Buffers& buffers) {
      std::array<Value, kRunLength> a;
      std::array<Value, kRunLength> b;
      loop.for_each_run(kRunLength, [&](const StridedLoop::Offsets& offsets, int64_t count) {
        from.load(buffers.inputs[0], offsets[0], count, a.data(), loop.row().strides[0]);
        from.load(buffers.inputs[1], offsets[1], count, b.data(), loop.row().strides[1]);
        combine(function, a.data(), b.data(), count);
        to.store(buffers.outputs[0], offsets[2], count, a.data());
      });
    }};
  });
}

template <size_t kWidth>
Kernel select_with_width(const StridedLoop& loop) {
  return {[loop](const Buffers& buffers) {
    const StridedLoop::Axis row = loop.row();
    const auto* conditions = buffers.input<uint8_t>(0);
    const auto* a = buffers.input<std::byte>(1);
    const auto* b = buffers.input<std::byte>(2);
    auto* result = buffers.output<std::byte>();
    loop.for_each_row([&](const StridedLoop::Offsets& offsets) {
      for (int64_t i = 0; i < row.size; ++i) {
        const auto at = [&](size_t tensor) { return offsets[tensor] + i * row.strides[tensor]; };
        std::memcpy(result + at(3) * kWidth, conditions[at(0)] != 0 ? a + at(1) * kWidth : b + at(2) * kWidth, kWidth);
      }
    });
  }};
}

Kernel select(const Call& call) {
  const dfp::Ints sizes = call.output().sizes();
  const StridedLoop loop(sizes, {strides_of(call, 0), strides_of(call, 1), strides_of(call, 2), dense_strides(sizes)});
  return dfp::visit_type(call.output().element,
                         [&]<class T>(std::type_identity<T>) { return select_with_width<sizeof(T)>(loop); });
}

}  // namespace

std::vector<KernelEntry> elementwise_kernels() {
  return {{"unary", unary},
          {"binary", pairwise<dfp::Binary>},
          {"compare", pairwise<dfp::Compare>},
          {"select", select},
          {"cast", cast}};
}

}  // namespace mxflow::runtime::reference
