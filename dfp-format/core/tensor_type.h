// Tensor types, whose dimensions and rank may be open, and what else is known about a value before it is computed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/core/elements.h"

namespace mxflow::dfp {

inline constexpr int kMaxRank = 16;
// Bounds every dimension and every product of a tensor's dimensions, so that size arithmetic cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 44;

// A dimension, or an element of a shape that the graph computes: a number, a symbol or unknown.
// Equal symbols stand for equal sizes. `==` compares the spelling; `same` asks whether the sizes are surely equal.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(int64_t number) : kind_(Kind::kNumber), value_(number) {}
  static constexpr Dim symbol(int64_t id) {
    Dim dim(id);
    dim.kind_ = Kind::kSymbol;
    return dim;
  }

  bool is_number() const { return kind_ == Kind::kNumber; }
  bool is_symbol() const { return kind_ == Kind::kSymbol; }
  bool is_unknown() const { return kind_ == Kind::kUnknown; }
  int64_t number() const { return value_; }
  int64_t symbol_id() const { return value_; }

  bool operator==(const Dim&) const = default;
  friend bool same(Dim a, Dim b) { return !a.is_unknown() && a == b; }
  // True if the sizes surely differ.
  friend bool conflict(Dim a, Dim b) { return a.is_number() && b.is_number() && a != b; }

 private:
  enum class Kind : uint8_t { kUnknown, kNumber, kSymbol };
  Kind kind_ = Kind::kUnknown;
  int64_t value_ = 0;
};

using Dims = std::vector<Dim>;

struct TensorType {
  ElementType element = ElementType::kFloat32;
  std::optional<Dims> shape;  // Absent when even the rank is unknown.

  static TensorType of(ElementType element, std::span<const int64_t> sizes);
  static TensorType of(const Tensor& tensor) { return of(tensor.type(), tensor.shape()); }

  bool has_rank() const { return shape.has_value(); }
  int64_t rank() const { return static_cast<int64_t>(shape->size()); }  // Needs `has_rank()`.
  // Unknown if the rank is. A negative `axis` counts from the end.
  Dim dim(int64_t axis) const { return shape ? (*shape)[axis < 0 ? axis + rank() : axis] : Dim(); }
  bool is_static() const;
  // These three need `is_static()`.
  Ints sizes() const;
  int64_t element_count() const;
  size_t byte_size() const { return element_count() * size_of(element); }

  bool operator==(const TensorType&) const = default;
};

// What is known about a value.
struct Fact {
  TensorType type;
  TensorPtr value;  // The contents, if known.
  // The contents of a small integer tensor computed from shapes, where they are known only in part.
  std::optional<Dims> elements;

  static Fact of(TensorPtr tensor) { return {TensorType::of(*tensor), std::move(tensor), std::nullopt}; }
};

// Throws if a size is negative or the product passes kMaxElements.
int64_t element_count(std::span<const int64_t> sizes);

// The numbers in `dims`, if all are numbers.
std::optional<Ints> numbers_in(std::span<const Dim> dims);

// 0, 1, ..., count - 1. As a permutation, the identity.
Ints first_axes(int64_t count);

// `axis` in [0, rank), from one in [-rank, rank). Throws for any other.
int64_t normalize_axis(int64_t axis, int64_t rank);
// The same for a list, which must not name an axis twice.
Ints normalize_axes(Ints axes, int64_t rank);

// Throws unless the type is within the limits.
void check_type(const TensorType& type);

// Whether one tensor could have both types.
bool compatible(const TensorType& a, const TensorType& b);

// All that two descriptions of one size, or of one value's type, say together. They must not conflict.
Dim merge(Dim a, Dim b);
TensorType merge(const TensorType& a, const TensorType& b);

// What holds for a value that has either type. They must have one element type.
TensorType join(const TensorType& a, const TensorType& b);

// "[1,?0,?]" for a number, symbol 0 and an unknown.
std::string to_string(std::span<const Dim> dims);
std::string to_string(std::span<const int64_t> sizes);
// "float32[1,3]", or "float32[*]" for an unknown rank.
std::string to_string(const TensorType& type);

}  // namespace mxflow::dfp
