// Branches that cannot work with the shapes at hand. They are an error only if they run.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// Runs `work`, which builds or changes a branch. If that finds the branch invalid, it becomes a failing one.
void work_on_branch(Region& branch, llvm::function_ref<void()> work);

// The message of a failing branch. Null for any other.
const std::string* failure_of(const Region& branch);

// Throws if both fail.
void require_a_working_branch(const Region& first, const Region& second);

}  // namespace mxflow::ir
