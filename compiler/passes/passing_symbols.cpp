// Symbols that stand for unknown sizes while a pass runs.
#include "compiler/passes/passing_symbols.h"

namespace mxflow::passes {

void PassingSymbols::name_unknown_sizes(ir::Node& node) {
  if (node.parent() != &graph_.body()) return;
  for (ir::Value* output : node.outputs()) {
    if (!output->type().has_rank()) continue;
    for (ir::Dim& dim : *output->fact.type.shape) dim = dim.is_unknown() ? ir::Dim::symbol(next_++) : dim;
  }
}

void PassingSymbols::forget(ir::Dims& sizes) const {
  for (ir::Dim& size : sizes) size = size.is_symbol() && size.symbol_id() >= first_ ? ir::Dim() : size;
}

void PassingSymbols::forget() {
  ir::walk(graph_.body(), [&](ir::Node& node) {
    for (ir::Value* output : node.outputs()) {
      if (output->fact.type.shape) forget(*output->fact.type.shape);
      if (output->fact.elements) forget(*output->fact.elements);
    }
  });
  next_ = first_;
}

}  // namespace mxflow::passes
