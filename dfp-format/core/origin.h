// The ONNX nodes that a node came from, which name it for people.
#pragma once

#include <span>
#include <string>

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

struct Origin {
  std::string op_type;
  std::string name;

  bool operator==(const Origin&) const = default;
};

// Names an ONNX node for a message: "Conv node 'stem'".
std::string describe_origin(const Origin& origin);
// Names a node by its first origin, or as "conv" if it has none.
std::string describe_node(const Op& op, std::span<const Origin> origins);

// The ONNX operators among the origins, each once, as in "Conv+Relu". The operator's own name if there are none.
std::string describe_operators(const Op& op, std::span<const Origin> origins);

}  // namespace mxflow::dfp
