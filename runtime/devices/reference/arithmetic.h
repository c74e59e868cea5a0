// Arithmetic on any element type through three compute types, so that a kernel has three instances and not thirteen.
//
// Floats compute as double, signed integers as int64_t, and unsigned integers and bools as uint64_t. A double holds
// over twice a float's digits, so a sum, product, quotient or square root that is stored back is correctly rounded.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "dfp-format/core/elements.h"

namespace mxflow::runtime::reference {

// How many elements a kernel converts at a time into an array on its stack.
inline constexpr int64_t kRunLength = 256;

// Reads and writes runs of a tensor's elements as `Value`, which is a compute type. Conversion is `convert_element`'s.
template <class Value>
class Access {
 public:
  explicit Access(ElementType type);

  // The elements first, first + stride, ... of `tensor`, `count` in all.
  void load(const void* tensor, int64_t first, int64_t count, Value* values, int64_t stride = 1) const {
    load_(tensor, first, count, values, stride);
  }
  void store(void* tensor, int64_t first, int64_t count, const Value* values, int64_t stride = 1) const {
    store_(tensor, first, count, values, stride);
  }

 private:
  void (*load_)(const void*, int64_t, int64_t, Value*, int64_t) = nullptr;
  void (*store_)(void*, int64_t, int64_t, const Value*, int64_t) = nullptr;
};

extern template class Access<double>;
extern template class Access<int64_t>;
extern template class Access<uint64_t>;

// The least finite value of a type. A double holds every one of them exactly.
double lowest_value(ElementType type);

// Calls `visit(std::type_identity<Value>{})` with the compute type of `type`.
template <class Visit>
auto visit_compute_type(ElementType type, const Visit& visit) {
  if (dfp::is_float(type)) return visit(std::type_identity<double>{});
  return dfp::is_signed_integer(type) ? visit(std::type_identity<int64_t>{}) : visit(std::type_identity<uint64_t>{});
}

// The type in which sums and products of `Value` wrap around instead of overflowing.
template <class Value>
using Wrapping = std::conditional_t<std::is_integral_v<Value>, uint64_t, Value>;

// Whether `value` takes the place of `best` in the search for a maximum. The first NaN wins.
template <class Value>
bool exceeds(Value value, Value best) {
  return value > best || (std::isnan(value) && !std::isnan(best));
}

}  // namespace mxflow::runtime::reference
