// ONNX's names for element types.
#include "compiler/importer/type_names.h"

#include <llvm/ADT/StringRef.h>
#include <onnx/onnx_pb.h>

#include "dfp-format/base/fail.h"

namespace mxflow::importer {

int64_t type_named(const std::string& name) {
  onnx::TensorProto::DataType type{};
  if (!onnx::TensorProto::DataType_Parse(llvm::StringRef(name).upper(), &type)) {
    invalid("{} is not the name of an element type", quote(name));
  }
  return type;
}

}  // namespace mxflow::importer
