// Joining a task's stages to a network that is compiled already, so that precisions and the accelerator see that alone.
#pragma once

#include "compiler/task/recipe.h"
#include "dfp-format/graph/program.h"

namespace mxflow::task {

void attach(const Recipe& recipe, ir::Graph& network);

// For what the mapper left for the CPU.
void attach(const Recipe& recipe, dfp::Host& host);

}  // namespace mxflow::task
