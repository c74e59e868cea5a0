// Naming a model's nodes for people.
#include "dfp-format/model.h"

namespace mxflow::dfp {

std::string describe_origin(const Origin& origin) { return printable(origin.op_type) + " node " + quote(origin.name); }

std::string describe_node(const Op& op, std::span<const Origin> origins) {
  return origins.empty() ? std::string(op.name()) : describe_origin(origins[0]);
}

}  // namespace mxflow::dfp
