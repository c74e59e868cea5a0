// The element types' traits and conversions.
#include "dfp-format/core/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dfp-format/core/tensor_type.h"

namespace mxflow {
namespace {

enum class Family { kNone, kFloat, kSigned, kUnsigned, kBool };

struct Traits {
  std::string_view name;
  std::string_view numpy_code;
  size_t size = 0;
  Family family = Family::kNone;
};

template <class T>
constexpr Traits traits_from(const dfp::ElementRow<T>& row) {
  const Family integer = std::is_signed_v<T> ? Family::kSigned : Family::kUnsigned;
  const Family family = std::is_same_v<T, bool> ? Family::kBool : std::is_integral_v<T> ? integer : Family::kFloat;
  return {row.name, row.numpy_code, sizeof(T), family};
}

// By the type's number.
constexpr auto kTraits = std::apply(
    [](const auto&... rows) {
      std::array<Traits, 32> all{};
      ((all.at(static_cast<size_t>(rows.type)) = traits_from(rows)), ...);
      return all;
    },
    dfp::kElementTable);

bool exists(size_t number) { return number < kTraits.size() && kTraits[number].family != Family::kNone; }

const Traits& traits_of(ElementType type) {
  const auto number = static_cast<size_t>(type);
  if (!exists(number)) invalid("element type {} does not exist", number);
  return kTraits[number];
}

std::optional<ElementType> type_whose(std::string_view Traits::* field, std::string_view text) {
  const auto* found = std::ranges::find(kTraits, text, field);
  if (text.empty() || found == kTraits.end()) return std::nullopt;
  return static_cast<ElementType>(found - kTraits.begin());
}

// A 16-bit IEEE-style format: a sign, an exponent, and `kFraction` bits of fraction.
template <int kFraction>
struct HalfFormat {
  static constexpr int kTopExponent = (1 << (15 - kFraction)) - 1;
  static constexpr int kBias = kTopExponent / 2;
  static constexpr int kInfinity = kTopExponent << kFraction;
  static constexpr int kDoubleFraction = 52;
  static constexpr int kDoubleBias = 1023;
  static constexpr double kLeast =
      std::bit_cast<double>(uint64_t{kDoubleBias + 1 - kBias - kFraction} << kDoubleFraction);

  static uint16_t encode(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | kInfinity | (1 << (kFraction - 1));
    if (std::abs(value) < kLeast * (1 << kFraction))
      return sign | static_cast<int>(std::rint(std::abs(value) / kLeast));
    // A fraction that rounds up carries into the exponent by itself.
    constexpr int kDropped = kDoubleFraction - kFraction;
    const uint64_t rest = std::bit_cast<uint64_t>(std::abs(value)) - (uint64_t{kDoubleBias - kBias} << kDoubleFraction);
    const uint64_t rounded = (rest + (uint64_t{1} << (kDropped - 1)) - 1 + (rest >> kDropped & 1)) >> kDropped;
    return sign | std::min<uint64_t>(rounded, kInfinity);
  }

  static double decode(uint16_t bits) {
    const uint64_t rest = bits & 0x7fff;
    auto magnitude =
        std::bit_cast<double>((rest + (uint64_t{kDoubleBias - kBias} << kFraction)) << (kDoubleFraction - kFraction));
    if (rest < (1 << kFraction)) magnitude = static_cast<double>(rest) * kLeast;
    if (rest >= kInfinity) {
      magnitude = rest > kInfinity ? std::numeric_limits<double>::quiet_NaN() : std::numeric_limits<double>::infinity();
    }
    return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) | uint64_t{bits} >> 15 << 63);
  }
};

template <class From>
Tensor tensor_from(ElementType type, const dfp::Ints& shape, std::span<const From> values) {
  Tensor tensor(type, shape);
  if (tensor.element_count() != values.size()) {
    invalid("{} values were given for a tensor of {} elements", values.size(), tensor.element_count());
  }
  dfp::visit_type(type, [&]<class T>(std::type_identity<T>) {
    std::transform(values.begin(), values.end(), tensor.elements<T>().begin(), dfp::convert_element<T, From>);
  });
  return tensor;
}

}  // namespace

std::string_view name_of(ElementType type) { return traits_of(type).name; }

namespace dfp {

Float16::Float16(double value) : bits(HalfFormat<10>::encode(value)) {}
Float16::operator double() const { return HalfFormat<10>::decode(bits); }
Bfloat16::Bfloat16(double value) : bits(HalfFormat<7>::encode(value)) {}
Bfloat16::operator double() const { return HalfFormat<7>::decode(bits); }

size_t size_of(ElementType type) { return traits_of(type).size; }
bool is_float(ElementType type) { return traits_of(type).family == Family::kFloat; }
bool is_signed_integer(ElementType type) { return traits_of(type).family == Family::kSigned; }
bool is_integer(ElementType type) { return is_signed_integer(type) || traits_of(type).family == Family::kUnsigned; }
std::string_view numpy_code_of(ElementType type) { return traits_of(type).numpy_code; }

std::optional<ElementType> element_type_named(std::string_view name) { return type_whose(&Traits::name, name); }

std::optional<ElementType> element_type_coded(std::string_view numpy_code) {
  return type_whose(&Traits::numpy_code, numpy_code);
}

std::optional<ElementType> element_type_numbered(int64_t number) {
  if (!exists(static_cast<size_t>(number))) return std::nullopt;
  return static_cast<ElementType>(number);
}

std::vector<double> to_doubles(const TensorView& tensor) {
  std::vector<double> values(element_count(tensor.shape));
  visit_type(tensor.type, [&]<class T>(std::type_identity<T>) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(static_cast<const T*>(tensor.data)[i]);
  });
  return values;
}

Ints to_ints(const TensorView& tensor) {
  const size_t count = element_count(tensor.shape);
  return visit_type(tensor.type, [&]<class T>(std::type_identity<T>) -> Ints {
    if constexpr (std::is_integral_v<T>) {
      const T* first = static_cast<const T*>(tensor.data);
      return Ints(first, first + count);
    } else {
      invalid("expected integers, found {}", name_of(tensor.type));
    }
  });
}

Tensor tensor_from_doubles(ElementType type, const Ints& shape, std::span<const double> values) {
  return tensor_from(type, shape, values);
}

Tensor tensor_from_ints(ElementType type, const Ints& shape, std::span<const int64_t> values) {
  return tensor_from(type, shape, values);
}

void normalize_bools(Tensor& tensor) {
  if (tensor.type() != ElementType::kBool) return;
  for (uint8_t& element : tensor.elements<uint8_t>()) element = element != 0 ? 1 : 0;
}

}  // namespace dfp
}  // namespace mxflow
