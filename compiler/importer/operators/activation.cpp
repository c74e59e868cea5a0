// Importing the activation operators.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

OnnxOperators activation_operators() { return {}; }

}  // namespace mxflow::importer
