// What exporters write and the passes could mistake, from the file to the cpu device.
#include "tests/compiler/importer/nested_graphs.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ExporterHabits, SlicesUseTheEndsOfInt64) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  const auto slice = [](int64_t start, int64_t end, int64_t step, const std::string& result) {
    const auto list = [](int64_t value) { return fmt::format("int64[1] {}", value); };
    return Case{13, "Slice", "", {"[5] 0 1 2 3 4", list(start), list(end), list(0), list(step)}, {result}};
  };
  check({slice(0, kMost, 2, "[3] 0 2 4"), slice(kLeast, kMost, 3, "[2] 0 3"), slice(1, kMost, kMost, "[1] 1"),
         slice(kMost, kLeast, -2, "[3] 4 2 0"), slice(-1, kLeast, kLeast, "[1] 4"), slice(kMost, kMost, 2, "[0]")});
}

TEST(ExporterHabits, ZerosPaddedBeforeAMaxPoolCanWin) {
  OnnxModel model;
  model.input("x", "[-1,1,1,3]").constant("pads", "int64[8] 0 0 0 1 0 0 0 1").node("p = Pad(x, pads)");
  model.node("y = MaxPool(p) kernel_shape=[1,2]").output("y");
  expect_outputs(model, {"[2,1,1,3] -1 -2 -3 -6 -5 4"}, {"[2,1,1,4] 0 -1 -2 0 0 -5 4 4"});
}

TEST(ExporterHabits, OutputsInsideAFusedChainKeepTheirValues) {
  OnnxModel model;
  model.input("x", "[-1,1,1,2]").constant("w", "[2,1,1,1] 2 -1").constant("one", "[2] 1 1").constant("four", "[2] 4 4");
  model.node("c = Conv(x, w)").node("n = BatchNormalization(c, one, one, four, four) epsilon=0.0").node("y = Relu(n)");
  model.output("y").output("c").output("n").output("c");
  const std::string convolved = "[1,2,1,2] 4 -8 -2 4";
  expect_outputs(model, {"[1,1,1,2] 2 -4"}, {"[1,2,1,2] 1 0 0 1", convolved, "[1,2,1,2] 1 -5 -2 1", convolved});
}

TEST(ExporterHabits, NamesThatDifferOnlyInPunctuationStayApart) {
  OnnxModel model;
  model.input("a/b:0", "[1]").input("a_b_0", "[1]").constant("a.b.0", "[1] 10");
  model.node("../0 = Sub(a/b:0, a_b_0)").node("%0 = Mul(../0, a.b.0)").output("%0").output("../0");
  EXPECT_EQ(model.import().graph->input_names, (Texts{"a/b:0", "a_b_0"}));
  expect_outputs(model, {"[1] 5", "[1] 2"}, {"[1] 30", "[1] 3"});
}

}  // namespace
}  // namespace mxflow::test
