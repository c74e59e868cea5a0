// Finding an ONNX operator's importer by name.
#include "compiler/importer/operator_table.h"

#include <map>

namespace mxflow::importer {

bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

const OnnxOperator* find_operator(std::string_view domain, std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, OnnxOperator> all;
    for (const auto family :
         {constant_operators, convolution_operators, elementwise_operators, linear_operators, movement_operators,
          normalization_operators, pooling_operators, reduction_operators, resize_operators, shape_operators}) {
      for (const OnnxOperator& entry : family()) all.emplace(entry.name, entry);
    }
    return all;
  }();
  const auto found = table.find(name);
  return is_standard_domain(domain) && found != table.end() ? &found->second : nullptr;
}

}  // namespace mxflow::importer
