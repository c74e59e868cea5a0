// Building branches and loops over tensors, sequences and optionals.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/importer/item.h"

namespace mxflow::importer {

// Adds a branch's nodes with the builder that it is given, and returns the branch's results.
using Branch = llvm::function_ref<Items(ir::Builder&)>;

// A branch that throws as invalid is an error only if it runs. Only one is built if the condition is known.
Items build_if(ir::Builder& builder, ir::Value* condition, Branch then_branch, Branch else_branch);

struct Iteration {
  ir::Value* goes_on = nullptr;  // Null for always.
  Items carried;
  ir::Values rows;
};

struct LoopResults {
  Items carried;
  ir::Values stacked;
};

// Adds the nodes of a loop's body. It may be called several times, until the carried types have settled.
using LoopBody = llvm::function_ref<Iteration(ir::Builder&, ir::Value* iteration, const Items& carried)>;

// As dfp::Loop. A null limit or condition sets no bound.
LoopResults build_loop(ir::Builder& builder, ir::Value* limit, ir::Value* condition, const Items& carried,
                       LoopBody body);

// For a body's results. Throws unless all are plain tensors.
ir::Values tensors_in(std::span<const Item> items);

// Moves an axis to or from the front, where loops and sequences count. Unless both are 0, it needs the rank.
ir::Value* move_axis(ir::Builder& builder, ir::Value* x, int64_t from, int64_t to);

}  // namespace mxflow::importer
