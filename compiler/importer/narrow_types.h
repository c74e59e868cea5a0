// The element types of 8 bits or fewer that the IR lacks. Only conversions read and write them.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/ir/builder.h"

namespace mxflow::importer {

struct NarrowType {
  int64_t number = 0;  // As a TensorProto.DataType.
  std::string_view name;
  ElementType holder = ElementType::kUint8;  // It has the same values. For the floats it is float32.
  // These four are for the floats.
  int fraction_bits = 0;
  int bias = 0;
  float greatest = 0;
  bool has_negative_zero = false;  // Otherwise that code is the one NaN.

  bool is_float() const { return holder == ElementType::kFloat32; }
  bool operator==(const NarrowType&) const = default;

  // The holder's tensor, from the bytes that ONNX stores.
  Tensor decode(const Tensor& bytes, const dfp::Ints& shape) const;
  // The nearest of this floating type's values to each float32, ties to even. Beyond them lies the greatest if it
  // `saturates`, and otherwise infinity, or NaN in a type without one.
  ir::Value* round(ir::Builder& builder, ir::Value* x, bool saturates) const;
};

// Nothing for any other type.
std::optional<NarrowType> narrow_type(int64_t data_type);

[[noreturn]] void refuse(const NarrowType& type);

}  // namespace mxflow::importer
