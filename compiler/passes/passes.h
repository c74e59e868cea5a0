// The passes, and the order in which they run. Each lives in the file of its name, and keeps the graph's results
// equal up to floating-point rounding.
#pragma once

#include <span>
#include <string_view>

#include "dfp-format/graph/fusion.h"

namespace mxflow::passes {

struct Pass {
  std::string_view name;
  void (*run)(ir::Graph&);
};

std::span<const Pass> all_passes();
// Throws, with a list of the passes, for an unknown name.
const Pass& find_pass(std::string_view name);
// The usual order, in which a pass may recur.
std::span<const std::string_view> default_pipeline();

// As ir::run_pass.
void run_pass(const Pass& pass, ir::Graph& graph);

void eliminate_dead_code(ir::Graph& graph);
void eliminate_duplicates(ir::Graph& graph);
void fold_batch_norm(ir::Graph& graph);
void fold_constants(ir::Graph& graph);
void fold_padding(ir::Graph& graph);
void merge_roundings(ir::Graph& graph);
void merge_transposes(ir::Graph& graph);
void narrow_caches(ir::Graph& graph);
void pack_weights(ir::Graph& graph);
void propagate_layout(ir::Graph& graph);
void propagate_quantization(ir::Graph& graph);
void recognize_attention(ir::Graph& graph);
void recognize_functions(ir::Graph& graph);
void recognize_rotary(ir::Graph& graph);
void share_sizes(ir::Graph& graph);
void simplify(ir::Graph& graph);
void tie_embeddings(ir::Graph& graph);
void use_integer_products(ir::Graph& graph);

}  // namespace mxflow::passes
