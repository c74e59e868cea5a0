// The ONNX operators that the importer knows. Each family lists its own at the end of its file in operators/.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace mxflow::importer {

class NodeContext;

// The versions of the standard operator set whose definitions the importers follow.
inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

struct OnnxOperator {
  std::string_view name;
  void (*import)(NodeContext&);
  int64_t first_opset = 1;
};
using OnnxOperators = std::vector<OnnxOperator>;

// The standard operators' domain is spelt "" or "ai.onnx".
bool is_standard_domain(std::string_view domain);

// Null if there is no importer for it.
const OnnxOperator* find_operator(std::string_view domain, std::string_view name);

OnnxOperators constant_operators();
OnnxOperators convolution_operators();
OnnxOperators elementwise_operators();
OnnxOperators linear_operators();
OnnxOperators movement_operators();
OnnxOperators normalization_operators();
OnnxOperators pooling_operators();
OnnxOperators reduction_operators();
OnnxOperators resize_operators();
OnnxOperators shape_operators();

}  // namespace mxflow::importer
