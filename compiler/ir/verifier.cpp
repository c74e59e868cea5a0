// Checking that a graph is well formed.
#include "compiler/ir/verifier.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringSet.h>

#include "dfp-format/core/verifier.h"

namespace mxflow::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph) {
    for (const Value* constant : graph.constants()) define(*constant);
  }

  void check(const Region& region, int depth) {
    if (depth > dfp::kMaxNesting) unsupported("regions are nested more than {} deep", dfp::kMaxNesting);
    for (const Value* argument : region.arguments()) define(*argument);
    for (const Node& node : region.nodes()) check(node, depth);
    const Values results = region.results();
    for (size_t index = 0; index < results.size(); ++index) {
      if (!in_scope_.contains(results[index])) invalid("yielded value {} is not defined there", index);
    }
    for (const Value* argument : region.arguments()) in_scope_.erase(argument);
    for (const Node& node : region.nodes()) {
      for (const Value* output : node.outputs()) in_scope_.erase(output);
    }
  }

 private:
  void define(const Value& value) {
    dfp::check_type(value.type());
    for (int64_t axis = 0; value.type().has_rank() && axis < value.type().rank(); ++axis) {
      const Dim dim = value.type().dim(axis);
      if (dim.is_symbol() && static_cast<size_t>(dim.symbol_id()) >= graph_.symbols.size()) {
        invalid("symbol {} does not exist", dim.symbol_id());
      }
    }
    in_scope_.insert(&value);
  }

  void check(const Node& node, int depth) {
    const auto describe = [&] { return node.describe(); };
    with_context(describe, [&] { check_uses(node, depth); });
    const dfp::Types types = node.infer();
    with_context(describe, [&] { check_outputs(node, types); });
  }

  void check_uses(const Node& node, int depth) {
    for (size_t index = 0; index < node.input_count(); ++index) {
      const Value* input = node.input(index);
      if (input != nullptr && !in_scope_.contains(input)) invalid("operand {} is not defined there", index);
    }
    for (const auto& region : node.regions()) check(*region, depth + 1);
  }

  void check_outputs(const Node& node, const dfp::Types& types) {
    if (types.size() != node.output_count()) invalid("it has {} results, not {}", types.size(), node.output_count());
    for (size_t index = 0; index < types.size(); ++index) {
      const Value& output = *node.output(index);
      if (!compatible(output.type(), types[index])) {
        invalid("its result is {}, not {}", to_string(types[index]), to_string(output.type()));
      }
      define(output);
    }
  }

  const Graph& graph_;
  llvm::DenseSet<const Value*> in_scope_;
};

void check_ports(std::string_view kind, size_t ports, size_t names) {
  if (ports != names) invalid("the graph has {} {}s, but {} {} names", ports, kind, names, kind);
}

}  // namespace

void verify(const Graph& graph) {
  check_ports("input", graph.body().arguments().size(), graph.input_names.size());
  check_ports("output", graph.body().results().size(), graph.output_names.size());
  llvm::StringSet<> names;
  for (const std::string& name : graph.input_names) {
    if (!names.insert(name).second) invalid("two inputs are named {}", quote(name));
  }
  Verifier(graph).check(graph.body(), 0);
}

}  // namespace mxflow::ir
