// Which values of a graph become bytes, and the conversions that make them so.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/precision/ranges.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::precision {

// The arguments and the nodes' results in the outermost region, which are all that a run can show. Their order is the
// same in every copy of a graph.
ir::Values observable_values(const ir::Graph& graph);

// Whether an integer kernel could run this layer.
bool can_take_bytes(const ir::Node& layer);

// The inputs of some layers are bytes, and so is what reaches them through pools, concatenations and the like.
class BytePlan {
 public:
  BytePlan(ir::Graph& graph, llvm::ArrayRef<ir::Node*> layers);

  ir::Values values() const;
  // The value whose range one of those takes.
  const ir::Value* owner_of(ir::Value* value) const { return ranged_by_.lookup(value); }
  // Inserts a `quantize` and a `dequantize` for each value that has a range.
  void apply(llvm::function_ref<std::optional<Range>(const ir::Value*)> range_of);

 private:
  bool passes_bytes(const ir::Node& node) const;
  bool ends_an_epilogue(const ir::Value* value) const;

  ir::Graph& graph_;
  llvm::DenseSet<const ir::Node*> layers_;
  llvm::DenseSet<const ir::Node*> shares_input_;
  llvm::MapVector<ir::Value*, ir::Value*> ranged_by_;  // For each value in bytes, the one whose range it takes.
};

}  // namespace mxflow::precision
