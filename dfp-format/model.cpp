// Naming a model's nodes for people.
#include "dfp-format/model.h"

namespace mxflow::dfp {

std::string describe_node(const Op& op, std::span<const Origin> origins) {
  if (origins.empty()) return std::string(op.name());
  return printable(origins[0].op_type) + " node " + quote(origins[0].name);
}

}  // namespace mxflow::dfp
