// The IR as text, which docs/ir.md describes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

struct PrintOptions {
  // Constants with more elements are printed without them, and such text cannot be parsed.
  int64_t most_elements = dfp::kMaxElements;
};

std::string print(const Graph& graph, const PrintOptions& options = {});

// What the text's `random SEED` gives: floats in [-1, 1), and integers in [0, 4).
Tensor random_tensor(ElementType type, const Ints& shape, uint32_t seed);

// Reads one or more graphs. An error gives the line and column.
std::vector<std::unique_ptr<Graph>> parse(std::string_view text);

}  // namespace mxflow::ir
