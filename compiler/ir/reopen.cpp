// Making a finished graph fit for the compiler's passes again.
#include "compiler/ir/reopen.h"

#include <llvm/ADT/DenseSet.h>

#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/graph/fusion.h"

namespace mxflow::ir {
namespace {

void set_to_one(const llvm::DenseSet<int64_t>& symbols, const Values& values) {
  for (Value* value : values) {
    if (!value->type().has_rank()) continue;
    for (Dim& dim : *value->fact.type.shape) dim = dim.is_symbol() && symbols.contains(dim.symbol_id()) ? Dim(1) : dim;
  }
}

void work_out_again(Region& region, const llvm::DenseSet<int64_t>& ones) {
  set_to_one(ones, region.arguments());
  for (Node& node : region.nodes()) {
    for (const auto& inner : node.regions()) work_out_again(*inner, ones);
    set_to_one(ones, node.outputs());
    node.refine_types();
    if (std::optional<Dims> elements = known_elements(node)) node.output()->fact.elements = std::move(elements);
  }
}

}  // namespace

Graph reopen(const Graph& finished, std::span<const int64_t> ones) {
  Graph graph = finished;
  for (Value* constant : graph.constants()) {
    constant->fact.value = constant->load();
    constant->read = nullptr;
  }
  dissolve_groups(graph);
  work_out_again(graph.body(), {ones.begin(), ones.end()});
  return graph;
}

}  // namespace mxflow::ir
