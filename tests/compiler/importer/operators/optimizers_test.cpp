// Importing the steps of gradient descent. The values follow from the specification's formulas.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportOptimizers, Steps) {
  check({
      {13,
       "ai.onnx.preview.training.Adagrad",
       "epsilon=0.0 decay_factor=0.5 norm_coefficient=1.0",
       {"[] 1", "int64[] 2", "[1] 1", "[1] 2", "[1] 16"},
       {"[1] 0.7", "[1] 25"}},
      {13,
       "ai.onnx.preview.training.Momentum",
       "alpha=0.5 beta=0.25 norm_coefficient=0.0 mode=standard",
       {"[] 1", "int64[] 0", "[1] 1", "[1] 2", "[1] 4", "[1] 8", "[1] 2", "[1] 6"},
       {"[1] -4", "[1] -9", "[1] 5", "[1] 11"}},
      {13,
       "ai.onnx.preview.training.Momentum",
       "alpha=0.5 beta=0.25 norm_coefficient=0.0 mode=nesterov",
       {"[] 1", "int64[] 1", "[1] 1", "[1] 4", "[1] 2"},
       {"[1] -4", "[1] 2"}},
      {13,
       "ai.onnx.preview.training.Adam",
       "alpha=0.5 beta=0.75 epsilon=0.0 norm_coefficient_post=0.5",
       {"[] 1", "int64[] 0", "[1] 5", "[1] 2", "[1] 4", "[1] 4"},
       {"[1] 1.75", "[1] 3", "[1] 4"}},
      {13,
       "ai.onnx.preview.training.Adam",
       "alpha=0.75 beta=0.75 epsilon=0.0",
       {"[] 1", "int64[] 1", "[1] 5", "[1] 2", "[1] 2", "[1] 4"},
       {"[1] 3", "[1] 2", "[1] 4"}},
  });
  expect_refusal({13, "ai.onnx.preview.training.Adagrad", "", {"[] 1", "int64[] 2", "[1] 1", "[1] 2"}, {"x", "h"}},
                 "needs 2 + 3n inputs");
}

}  // namespace
}  // namespace mxflow::test
