// ONNX's numbers for element types.
#include "compiler/importer/data_type.h"

#include <llvm/ADT/StringRef.h>
#include <onnx/onnx_pb.h>

#include "dfp-format/core/elements.h"

namespace mxflow::importer {

ElementKind element_kind(int64_t data_type) {
  if (const std::optional<ElementType> type = dfp::element_type_numbered(data_type)) return {*type};
  if (data_type <= 0) invalid("the element type is undefined");
  if (const std::optional<NarrowType> narrow = narrow_type(data_type)) return {narrow->holder, narrow};
  if (data_type == onnx::TensorProto::STRING) return {.holder = ElementType::kInt64, .is_string = true};
  unsupported("element type {} is not supported", data_type == onnx::TensorProto::COMPLEX64 ? "complex64"
                                                  : data_type == onnx::TensorProto::COMPLEX128
                                                      ? "complex128"
                                                      : std::to_string(data_type));
}

ElementType element_type(int64_t data_type) {
  const ElementKind kind = element_kind(data_type);
  if (!kind.is_plain()) refuse(kind);
  return kind.holder;
}

int64_t type_named(const std::string& name) {
  onnx::TensorProto::DataType type{};
  if (!onnx::TensorProto::DataType_Parse(llvm::StringRef(name).upper(), &type)) {
    invalid("{} is not the name of an element type", quote(name));
  }
  return type;
}

void refuse(const ElementKind& kind) { unsupported("element type {} is not supported here", kind.name()); }

}  // namespace mxflow::importer
