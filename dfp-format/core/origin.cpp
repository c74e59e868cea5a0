// Naming a model's nodes for people.
#include "dfp-format/core/origin.h"

#include <algorithm>

namespace mxflow::dfp {

std::string describe_origin(const Origin& origin) { return printable(origin.op_type) + " node " + quote(origin.name); }

std::string describe_node(const Op& op, std::span<const Origin> origins) {
  return origins.empty() ? std::string(op.name()) : describe_origin(origins[0]);
}

std::string describe_operators(const Op& op, std::span<const Origin> origins) {
  std::string text;
  for (auto origin = origins.begin(); origin != origins.end(); ++origin) {
    const auto is_same = [&](const Origin& other) { return other.op_type == origin->op_type; };
    if (std::none_of(origins.begin(), origin, is_same)) text.append(text.empty() ? "" : "+").append(origin->op_type);
  }
  return origins.empty() ? std::string(op.name()) : text;
}

}  // namespace mxflow::dfp
