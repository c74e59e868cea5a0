// The element types of 8 bits or fewer that the IR lacks. Their values lie in tensors of a wider type.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/ir/builder.h"

namespace mxflow::importer {

// How a number becomes one of a floating type.
struct Narrowing {
  enum Direction { kUp, kDown, kNearest };
  // Beyond the type's values lies the greatest, and otherwise infinity, or NaN in a type without one.
  bool saturates = true;
  Direction direction = kUp;  // Only for the type that has no fraction. The others take the nearest, ties to even.
};

struct NarrowType {
  int64_t number = 0;  // As a TensorProto.DataType.
  std::string_view name;
  ElementType holder = ElementType::kUint8;  // It has the same values. For the floats it is float32.
  int bits = 8;
  // These four are for the floats.
  int fraction_bits = 0;
  int bias = 0;
  float greatest = 0;
  bool has_negative_zero = false;  // Otherwise that code is the one NaN.

  bool is_float() const { return holder == ElementType::kFloat32; }
  bool operator==(const NarrowType&) const = default;

  // These two are for the integers.
  int lowest_level() const { return holder == ElementType::kInt8 ? -(1 << (bits - 1)) : 0; }
  int highest_level() const { return lowest_level() + (1 << bits) - 1; }

  // The bytes that ONNX stores for so many elements, and the holder's tensor from them.
  int64_t stored_bytes(int64_t count) const { return (count * bits + 7) / 8; }
  Tensor decode(const Tensor& bytes, const dfp::Ints& shape) const;

  // x, of any numeric type, as one of this type's values. An integer is the nearest one's low bits.
  ir::Value* convert(ir::Builder& builder, ir::Value* x, Narrowing narrowing = {}) const;
};

// Nothing for any other type.
std::optional<NarrowType> narrow_type(int64_t data_type);
std::optional<NarrowType> narrow_type(std::string_view name);

}  // namespace mxflow::importer
