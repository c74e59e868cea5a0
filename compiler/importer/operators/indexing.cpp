// Importing the operators that find, read or write the elements at places that data names.
#include "dfp-format/ops/indexing.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

void import_gather_elements(NodeContext& node) {
  node.set_output(node.add(dfp::GatherElements{node.integer("axis", 0)}, {node.input(0), node.input(1)}));
}

}  // namespace

OnnxOperators indexing_operators() { return {{"GatherElements", import_gather_elements, 11}}; }

}  // namespace mxflow::importer
