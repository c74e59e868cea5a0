// Importing the einsum operators.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

OnnxOperators einsum_operators() { return {}; }

}  // namespace mxflow::importer
