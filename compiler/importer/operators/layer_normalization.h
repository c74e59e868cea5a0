// The operators that lower onto dfp::LayerNorm. They belong to the normalization family.
#pragma once

#include "compiler/importer/operator_table.h"

namespace mxflow::importer {

OnnxOperators layer_normalization_operators();

}  // namespace mxflow::importer
