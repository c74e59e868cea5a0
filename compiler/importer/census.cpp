// Looking over a model's nodes before any is converted.
#include "compiler/importer/census.h"

#include <set>

#include "compiler/importer/operator_table.h"
#include "dfp-format/base/limits.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::importer {
namespace {

struct Missing {
  size_t count = 0;
  std::string example;
};

std::map<std::string, Missing> find_missing(const Needs& needs, const Functions& functions) {
  std::map<std::string, Missing> missing;
  std::set<const Function*> called;
  std::vector<const onnx::NodeProto*> nodes = needs.nodes;
  const auto add = [&](const Needs& more) { nodes.insert(nodes.end(), more.nodes.begin(), more.nodes.end()); };
  for (size_t index = 0; index < nodes.size(); ++index) {
    const onnx::NodeProto& node = *nodes[index];
    if (const Function* function = functions.find(node)) {
      const auto& outputs = function->proto->output();
      if (called.insert(function).second) {
        add(find_needs(function->proto->node(), Names(outputs.begin(), outputs.end())));
      }
    } else if (find_operator(node.domain(), node.op_type()) == nullptr) {
      Missing& entry = missing[qualified_name(node.domain(), node.op_type())];
      if (entry.count++ == 0) entry.example = origin_of(node).name;
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) add(find_needs(attribute.g()));
    }
  }
  return missing;
}

// A few functions that call each other twice unfold to any number of nodes, so each is counted only once. The importer
// refuses those that are nested too deep or call themselves.
class UnfoldedCount {
 public:
  explicit UnfoldedCount(const Functions& functions) : functions_(functions) {}

  int64_t of(const NodeProtos& nodes, int depth) {
    int64_t count = nodes.size();
    for (const onnx::NodeProto& node : nodes) {
      if (const Function* function = depth < ir::kMaxNesting ? functions_.find(node) : nullptr) {
        const auto [known, is_new] = counts_.try_emplace(function, 0);
        if (is_new) known->second = of(function->proto->node(), depth + 1);
        count += known->second;
      }
      for (const onnx::AttributeProto& attribute : node.attribute())
        count += attribute.has_g() ? of(attribute.g().node(), depth + 1) : 0;
      if (count > dfp::kMaxNodes)
        fail(ErrorKind::kResource, "the model has more than {} nodes, once its functions are unfolded", dfp::kMaxNodes);
    }
    return count;
  }

 private:
  const Functions& functions_;
  std::map<const Function*, int64_t> counts_;
};

}  // namespace

int64_t count_unfolded_nodes(const onnx::GraphProto& graph, const Functions& functions) {
  return UnfoldedCount(functions).of(graph.node(), 0);
}

// Protobuf's limit on nesting bounds the recursion.
size_t count_nodes(const onnx::GraphProto& graph) {
  size_t count = graph.node_size();
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      count += attribute.has_g() ? count_nodes(attribute.g()) : 0;
    }
  }
  return count;
}

void require_supported(const Needs& needs, const Functions& functions) {
  const std::map<std::string, Missing> all = find_missing(needs, functions);
  std::string list;
  for (const auto& [name, missing] : all) {
    list += list.empty() ? "" : ", ";
    list += missing.count == 1
                ? fmt::format("{} (node {})", printable(name), quote(missing.example))
                : fmt::format("{} ({} nodes, such as {})", printable(name), missing.count, quote(missing.example));
  }
  if (!all.empty()) unsupported("unsupported operator{}: {}", all.size() == 1 ? "" : "s", list);
}

}  // namespace mxflow::importer
