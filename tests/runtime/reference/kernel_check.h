// Checking a reference kernel against values written out in the tests' notation.
#pragma once

#include <initializer_list>
#include <string>

#include "tests/support/notation.h"

namespace mxflow::test {

struct KernelCase {
  const char* op;
  const char* operands;
  const char* results;
  double tolerance = 0;  // As for `near`.
};

// Expects the results from `evaluate`, and from the kernel itself, which must also keep the engine's contract: it
// allocates nothing, stays inside its memory, and does not depend on what that held before.
// An operand without elements, such as `[2,3]`, holds 1, 2, 3, ...
void expect_results(std::initializer_list<KernelCase> cases);

// The same with each element type of the kind in place of `T`.
enum class Kind { kAny, kNumber, kFloat };
void expect_results_for(Kind kind, std::initializer_list<KernelCase> cases);

// Expects an error of kind "invalid" that contains `message`.
void expect_invalid(const std::string& op, const std::string& operands, const std::string& message);

}  // namespace mxflow::test
