// What the passes take from the graph's library.
#pragma once

#include "compiler/ir/builder.h"
#include "dfp-format/graph/quantized.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::passes {

using namespace ir;

}  // namespace mxflow::passes
