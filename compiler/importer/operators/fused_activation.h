// The activations that ONNX Runtime's optimiser folds into FusedConv and FusedGemm. The plain operators use them too.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// An ONNX operator's name, or nothing, and its attributes. Clip's bounds are `alpha` and `beta`.
struct FusedActivation {
  std::string name;
  std::optional<float> alpha;
  std::optional<float> beta;
  std::optional<float> gamma;
};

Value* activate(NodeContext& node, Value* x, const FusedActivation& activation);

}  // namespace mxflow::importer
