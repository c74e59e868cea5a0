// ONNX's numbers for element types.
#pragma once

#include "compiler/importer/narrow_types.h"

namespace mxflow::importer {

// Any element type that a model may have, and the IR's type that holds it.
struct ElementKind {
  ElementType holder = ElementType::kFloat32;
  std::optional<NarrowType> narrow;
  bool is_string = false;  // The holder then has spans.

  bool operator==(const ElementKind&) const = default;
  bool is_plain() const { return !narrow && !is_string; }
  std::string_view name() const { return is_string ? "string" : narrow ? narrow->name : name_of(holder); }
};

// From a TensorProto.DataType. Throws, with the type's name, for one that mxflow lacks.
ElementKind element_kind(int64_t data_type);

// The same, where only the IR's own types will do.
ElementType element_type(int64_t data_type);

// The number of a name such as "FLOAT", in any case of letters. Cast took those before opset 6.
int64_t type_named(const std::string& name);

// For an operator that takes only those.
[[noreturn]] void refuse(const ElementKind& kind);

}  // namespace mxflow::importer
