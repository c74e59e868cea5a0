// The families of detectors: how to tell each, what pictures it takes, and what its outputs mean.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/task/recipe.h"

namespace mxflow::task {

// All boxes that a network proposes, in float32.
struct Proposals {
  ir::Value* corners = nullptr;  // [n, 4]: left, top, right and bottom, in the pixels of the network's input.
  // With `classes` it is [n], and the network has removed the overlaps. Otherwise it has an axis of classes too.
  ir::Value* scores = nullptr;
  int64_t class_axis = 1;
  ir::Value* objectness = nullptr;  // [n], if the scores are yet to be multiplied by that.
  ir::Value* classes = nullptr;     // int64 [n]
};

struct Family {
  std::string_view name;
  std::string_view outputs;  // For messages.
  // Whether the outputs can be the family's. If so, it notes what it learns from them.
  bool (*fits)(const ir::Graph& network, Recipe& recipe);
  // Whether they surely are.
  bool (*is_evident)(const ir::Graph& network, const Recipe& recipe);
  Proposals (*read)(ir::Builder& builder, const ir::Graph& network, const ir::Values& outputs, const Recipe& recipe);
  Preprocessing pictures;
  double max_overlap = 0.45;
  bool has_background = false;     // Class 0 is no object.
  bool has_one_class = true;       // A box counts only for its best class.
  bool fills_from_corner = false;  // A letterbox has the picture at its top left.
};

const Family& family_named(std::string_view name);

// Finds the family, and fills in what is for detectors.
void settle_detector(Recipe& recipe, const ir::Graph& network);

}  // namespace mxflow::task
