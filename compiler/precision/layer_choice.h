// Choosing the layers that stay float32 because they lose too much.
#pragma once

#include "compiler/precision/samples.h"

namespace mxflow::precision {

// For each layer, whether it gets the narrow weights.
using Choice = std::vector<bool>;

struct LayerChooser {
  // While the error is more than usual, layers stay float32 that make much more of it than of the work. `costs` has
  // each layer's share of that.
  Choice by_worth(std::span<const double> costs) const;
  // As few as keep the error on the test samples within the bound.
  Choice within(double bound) const;

  const Choice& possible;
  const Samples& samples;
  llvm::function_ref<ir::Graph(const Choice&)> build;
  const std::function<void(size_t, size_t)>& on_progress;
};

}  // namespace mxflow::precision
