// The form of a model that the mapper works on.
#include "compiler/mapper/static_graph.h"

#include "compiler/ir/reopen.h"
#include "compiler/passes/passes.h"

namespace mxflow::mapper {

ir::Graph static_graph(const ir::Graph& model) {
  dfp::Ints batches;
  for (const ir::Value* input : model.body().arguments()) {
    const dfp::TensorType& type = input->type();
    if (type.has_rank() && type.rank() >= 2 && type.dim(0).is_symbol()) batches.push_back(type.dim(0).symbol_id());
  }
  ir::Graph graph = ir::reopen(model, batches);
  if (!batches.empty()) {
    for (const char* pass : {"fold_constants", "simplify", "fold_padding", "eliminate_duplicates"}) {
      passes::run_pass(passes::find_pass(pass), graph);
    }
  }
  passes::eliminate_dead_code(graph);
  return graph;
}

}  // namespace mxflow::mapper
