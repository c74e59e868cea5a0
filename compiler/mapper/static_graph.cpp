// The form of a model that the mapper works on.
#include "compiler/mapper/static_graph.h"

#include "compiler/ir/restore.h"
#include "compiler/passes/passes.h"

namespace mxflow::mapper {

std::unique_ptr<ir::Graph> static_graph(const dfp::Model& model) {
  dfp::Ints batches;
  for (const dfp::ValueId id : model.body.arguments) {
    const dfp::TensorType& type = model.values[id].fact.type;
    if (type.has_rank() && type.rank() >= 2 && type.dim(0).is_symbol()) batches.push_back(type.dim(0).symbol_id());
  }
  std::unique_ptr<ir::Graph> graph = ir::restore(model, batches);
  if (!batches.empty()) {
    for (const char* pass : {"fold_constants", "simplify", "fold_padding", "eliminate_duplicates"}) {
      passes::run_pass(passes::find_pass(pass), *graph);
    }
  }
  passes::eliminate_dead_code(*graph);
  return graph;
}

}  // namespace mxflow::mapper
