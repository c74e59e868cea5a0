// Importing the sampling operators.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

OnnxOperators sampling_operators() { return {}; }

}  // namespace mxflow::importer
