// Branches that cannot work with the shapes at hand. They are an error only if they run.
#include "compiler/ir/branches.h"

#include "dfp-format/core/ops/control.h"

namespace mxflow::ir {

void work_on_branch(Region& branch, llvm::function_ref<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) throw;
    branch.clear();
    branch.insert(std::make_unique<Node>(dfp::Fail{error.what()}, Values()));
  }
}

const std::string* failure_of(const Region& branch) {
  const auto* fail = branch.nodes().empty() ? nullptr : branch.nodes().front().as<dfp::Fail>();
  return fail != nullptr ? &fail->message : nullptr;
}

void require_a_working_branch(const Region& first, const Region& second) {
  if (failure_of(first) != nullptr && failure_of(second) != nullptr) {
    invalid("neither branch can run: {}; {}", *failure_of(first), *failure_of(second));
  }
}

}  // namespace mxflow::ir
