// The functions that a model defines for itself.
#pragma once

#include <map>
#include <optional>

#include "compiler/importer/needed_nodes.h"

namespace mxflow::importer {

// The version at which a model or a function imports the standard operators, if it does.
std::optional<int64_t> standard_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

struct Function {
  const onnx::FunctionProto* proto;
  std::vector<onnx::AttributeProto> defaults;
  std::optional<int64_t> opset;
};

class Functions {
 public:
  explicit Functions(const onnx::ModelProto& model);

  // The function that the node calls, or null.
  const Function* find(const onnx::NodeProto& node) const;

 private:
  std::map<std::string, std::map<std::string, Function>> functions_;  // By qualified name, and then by overload.
};

}  // namespace mxflow::importer
