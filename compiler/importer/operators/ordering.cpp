// Importing the ordering operators.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

OnnxOperators ordering_operators() { return {}; }

}  // namespace mxflow::importer
