// Importing FlexAttention.
#include "tests/compiler/importer/nested_graphs.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportFlexAttention, IsPlainAttentionWithoutSubgraphs) {
  check({{24,
          "ai.onnx.preview.FlexAttention",
          "scale=1.0",
          {"[1,2,1,1] 0 1.0986123", "[1,1,2,1] 0 1", "[1,1,2,1] 4 8"},
          {"[1,2,1,1] 6 7"}}});
}

TEST(ImportFlexAttention, SubgraphsChangeScoresAndWeights) {
  const auto attend = [](const OnnxModel& weights) {
    return OnnxModel(24)
        .input("q", "[1,2,?,1]")
        .constant("k", "[1,1,2,1] 0 1")
        .constant("v", "[1,1,2,1] 4 8")
        .node("y = ai.onnx.preview.FlexAttention(q, k, v)",
              graph_attribute("score_mod", body({"s"}, {"t = Neg(s)"}, {"t"})) + graph_attribute("prob_mod", weights))
        .output("y");
  };
  // The weights are 1/2 and 1/2 in the first head, and 3/4 and 1/4 in the second. Then they are squared.
  expect_outputs(attend(body({"p"}, {"r = Mul(p, p)"}, {"r"})), {"[1,2,1,1] 0 1.0986123"}, {"[1,2,1,1] 3 2.75"});
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "the output of prob_mod",
                       [&] { attend(body({"p"}, {"r = Flatten(p)"}, {"r"})).import(); }));
}

}  // namespace
}  // namespace mxflow::test
