// The element types: their traits, their C++ types, and access to elements whose type is known only at run time.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "dfp-format/base/fail.h"
#include "mxflow/tensor.h"

namespace mxflow::dfp {

using Ints = std::vector<int64_t>;
using TensorPtr = std::shared_ptr<const Tensor>;

// The 16-bit floating types. They only store: arithmetic goes through double. Conversion rounds once, to nearest even.
struct Float16 {
  Float16() = default;
  explicit Float16(double value);
  explicit operator double() const;
  uint16_t bits;
};
struct Bfloat16 {
  Bfloat16() = default;
  explicit Bfloat16(double value);
  explicit operator double() const;
  uint16_t bits;
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;

template <class T>
struct ElementRow {
  using Type = T;
  ElementType type;
  std::string_view name;
  std::string_view numpy_code;  // Empty if NumPy lacks the type.
};

// Everything else that is known of an element type follows from its row.
inline constexpr std::tuple kElementTable{
    ElementRow<float>{ElementType::kFloat32, "float32", "f4"},
    ElementRow<int64_t>{ElementType::kInt64, "int64", "i8"},
    ElementRow<Float16>{ElementType::kFloat16, "float16", "f2"},
    ElementRow<Bfloat16>{ElementType::kBfloat16, "bfloat16", ""},
    ElementRow<double>{ElementType::kFloat64, "float64", "f8"},
    ElementRow<bool>{ElementType::kBool, "bool", "b1"},
    ElementRow<int8_t>{ElementType::kInt8, "int8", "i1"},
    ElementRow<int16_t>{ElementType::kInt16, "int16", "i2"},
    ElementRow<int32_t>{ElementType::kInt32, "int32", "i4"},
    ElementRow<uint8_t>{ElementType::kUint8, "uint8", "u1"},
    ElementRow<uint16_t>{ElementType::kUint16, "uint16", "u2"},
    ElementRow<uint32_t>{ElementType::kUint32, "uint32", "u4"},
    ElementRow<uint64_t>{ElementType::kUint64, "uint64", "u8"},
};

size_t size_of(ElementType type);
std::string_view numpy_code_of(ElementType type);
bool is_float(ElementType type);
bool is_integer(ElementType type);  // Not bool.
bool is_signed_integer(ElementType type);
inline bool is_half(ElementType type) { return type == ElementType::kFloat16 || type == ElementType::kBfloat16; }
inline bool is_byte(ElementType type) { return type == ElementType::kInt8 || type == ElementType::kUint8; }
std::optional<ElementType> element_type_named(std::string_view name);
std::optional<ElementType> element_type_coded(std::string_view numpy_code);
std::optional<ElementType> element_type_numbered(int64_t number);

// Calls `visit(std::type_identity<T>{})` with the C++ type of `type`.
template <size_t kRow = 0, class Visit>
decltype(auto) visit_type(ElementType type, const Visit& visit) {
  using Row = std::tuple_element_t<kRow, decltype(kElementTable)>;
  if (constexpr ElementType kType = std::get<kRow>(kElementTable).type; type == kType) {
    return visit(std::type_identity<typename Row::Type>{});
  }
  if constexpr (kRow + 1 < std::tuple_size_v<decltype(kElementTable)>) {
    return visit_type<kRow + 1>(type, visit);
  } else {
    fail(ErrorKind::kInternal, "element type {} does not exist", static_cast<int>(type));
  }
}

// Rounds to a floating type, and wraps an integer around. A float is cut toward zero, but one beyond an integer type's
// range saturates and NaN becomes 0. `From` is double, int64_t or uint64_t.
template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (kIsHalf<To>) {
    if constexpr (std::is_integral_v<From>) {
      // Beyond 53 bits, the low ones shrink to one that marks them, or the step through double would round as well.
      constexpr From kLowBits = 0x7ff;
      const auto rough = static_cast<double>(value);
      if ((rough > 0x1p53 || rough < -0x1p53) && (value & kLowBits) != 0) value = (value & ~kLowBits) | (kLowBits + 1);
    }
    return To(static_cast<double>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (value <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    return __builtin_isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// All elements of a tensor, converted. `to_ints` takes integer and bool tensors only.
std::vector<double> to_doubles(const TensorView& tensor);
Ints to_ints(const TensorView& tensor);

// A tensor of any type from its elements, which must number as many as `shape` holds.
Tensor tensor_from_doubles(ElementType type, const Ints& shape, std::span<const double> values);
Tensor tensor_from_ints(ElementType type, const Ints& shape, std::span<const int64_t> values);

// Makes every nonzero byte of a bool tensor 1, as C++ requires. For bytes that come from a file.
void normalize_bools(Tensor& tensor);

inline TensorPtr share(Tensor tensor) { return std::make_shared<const Tensor>(std::move(tensor)); }

}  // namespace mxflow::dfp
