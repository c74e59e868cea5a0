// The graphs that come before and after a network.
#pragma once

#include "compiler/task/recipe.h"

namespace mxflow::task {

// From a picture to the network's input, and to the way back: float32 [3, 4], with a row of factors for a box's
// corners, one of terms to add then, and one of their greatest values.
ir::Graph front_stage(const Recipe& recipe, const PictureLayout& layout);

// From the network's outputs and the way back, to the task's outputs.
ir::Graph back_stage(const Recipe& recipe, const ir::Graph& network);

}  // namespace mxflow::task
