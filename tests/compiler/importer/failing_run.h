// Checking that a fault is found even where only the run shows it.
#pragma once

#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {

// Expects a model with open sizes to fail with `message` on the case's inputs, both with and without the passes.
inline void expect_failing_run(const Case& test, const std::string& message) {
  const OnnxModel model = build(test, Form::kOpenSizes);
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, message, [&] { model.run(test.inputs); })) << test.op;
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, message, [&] { model.run_optimised(test.inputs); })) << test.op;
}

}  // namespace mxflow::test
