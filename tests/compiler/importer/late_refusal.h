// Checking that an operator refuses inputs whose sizes the importer could not see.
#pragma once

#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {

// With open sizes the model must import, and then fail when it runs, optimised or not.
inline void expect_late_refusal(const Case& test) {
  const OnnxModel model = build(test, Form::kOpenSizes);
  Texts inputs = test.inputs;
  std::erase(inputs, "");
  ASSERT_NO_THROW(model.import());
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, test.op + " node", [&] { model.run(inputs); }));
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, test.op + " node", [&] { model.run_optimised(inputs); })) << "optimised";
}

}  // namespace mxflow::test
