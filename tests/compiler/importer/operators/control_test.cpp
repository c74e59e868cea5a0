// If, Loop and Scan.
#include "tests/compiler/importer/nested_graphs.h"

namespace mxflow::test {
namespace {

constexpr const char* kTrue = "bool[] 1";
constexpr const char* kFalse = "bool[] 0";

OnnxModel choice(const std::string& x, const OnnxModel& first, const OnnxModel& second) {
  return OnnxModel(18).input("c", "bool[]").input("x", x).node("y = If(c)", branches(first, second)).output("y");
}

TEST(ImportIf, BranchesSeeOuterValuesAndMayDifferInShape) {
  const OnnxModel model =
      choice("[n]", body({}, {"a = Concat(x, x) axis=0"}, {"a"}), body({}, {"a = ReduceSum(x) keepdims=0"}, {"a"}));
  expect_outputs(model, {kTrue, "[2] 1 2"}, {"[4] 1 2 1 2"});
  expect_outputs(model, {kFalse, "[2] 1 2"}, {"[] 3"});
  expect_outputs(model, {kTrue, "[0]"}, {"[0]"});
}

TEST(ImportIf, GivesOuterValuesAndItsOwnInitializersAsTheyAre) {
  const OnnxModel model = choice("[1]", body({}, {}, {"x"}), body({}, {}, {"x"}).constant("x", "[1] 7"));
  expect_outputs(model, {kTrue, "[1] 1"}, {"[1] 1"});
  expect_outputs(model, {kFalse, "[1] 1"}, {"[1] 7"});
}

TEST(ImportIf, ComesAfterTheNodesThatItsBranchesRead) {
  const OnnxModel inner =
      body({}, {}, {"b"}).node("b = If(c)", branches(body({}, {"a = Neg(late)"}, {"a"}), body({}, {}, {"x"})));
  expect_outputs(choice("[1]", inner, body({}, {}, {"x"})).node("late = Add(x, x)"), {kTrue, "[1] 2"}, {"[1] -4"});
}

TEST(ImportIf, AnIllShapedBranchIsAnErrorOnlyIfItRuns) {
  const OnnxModel fine = body({}, {"a = Neg(x)"}, {"a"});
  const OnnxModel at_once = body({}, {"a = Reshape(x, s)"}, {"a"}).constant("s", "int64[1] 5");
  // The importer does not follow sizes through floats, so only folding finds this one out.
  const OnnxModel later = body({}, {"s = Cast(f) to=7", "a = Reshape(x, s)"}, {"a"});
  for (const OnnxModel& ill : {at_once, OnnxModel(later).node("f = Ceil(g)").constant("g", "[1] 4.5")}) {
    expect_outputs(choice("[2]", ill, fine), {kFalse, "[2] 1 2"}, {"[2] -1 -2"});
    expect_outputs(choice("[2]", fine, ill), {kTrue, "[2] 1 2"}, {"[2] -1 -2"});
    expect_failing_run(choice("[2]", ill, fine), {kTrue, "[2] 1 2"},
                       "Reshape node 'a': cannot reshape float32[2] to [5]");
    const OnnxModel both = body({}, {}, {"b"}).node("b = If(c)", branches(ill, ill));
    expect_outputs(choice("[2]", both, fine), {kFalse, "[2] 1 2"}, {"[2] -1 -2"});
    EXPECT_TRUE(
        fails_with("neither branch can run", [&] { choice("[2]", ill, ill).run_optimised({kTrue, "[2] 1 2"}); }));
  }
}

TEST(ImportIf, AConditionOnShapesPicksItsBranchAtOnce) {
  const OnnxModel model =
      OnnxModel(18)
          .input("x", "[n,1]")
          .constant("one", "int64[1] 1")
          .node("s = Shape(x) start=1")
          .node("c = Equal(s, one)")
          .node("y = If(c)", branches(body({}, {"a = Squeeze(x, one)"}, {"a"}), body({}, {}, {"x"})))
          .output("y");
  EXPECT_EQ(to_string(model.import().graph->body().results()[0]->type()), "float32[?0]");
  expect_outputs(model, {"[2,1] 1 2"}, {"[2] 1 2"});
}

TEST(ImportIf, RefusesFaultsOfTheFileAtOnce) {
  const OnnxModel x = body({}, {}, {"x"});
  const auto refused = [&](const OnnxModel& other, const std::string& message) {
    return fails_with(message, [&] { choice("[1]", x, other).import(); });
  };
  EXPECT_TRUE(refused(body({}, {"a = Neg(nowhere)"}, {"a"}), "tensor 'nowhere' is not defined"));
  EXPECT_TRUE(refused(body({}, {"a = Odd(x)"}, {"a"}), "unsupported operator: Odd"));
  EXPECT_TRUE(refused(body({}, {}, {"c"}), "both a tensor of float32 and a tensor of bool"));
  EXPECT_TRUE(refused(body({}, {}, {"x", "x"}), "else_branch must have 0 inputs and 1 outputs, not 0 and 2"));
  EXPECT_TRUE(refused(body({}, {"a = Neg(y)"}, {"a"}), "cycle"));
}

TEST(ImportIf, ChecksItsConditionWhenItRuns) {
  const OnnxModel x = body({}, {}, {"c"});
  expect_failing_run(OnnxModel().input("c", "bool[n]").node("y = If(c)", branches(x, x)).output("y"), {"bool[2] 1 1"},
                     "the condition must be one element, not bool[2]");
}

// Doubles x while it is below `bound`, and stacks the iteration numbers.
OnnxModel doubling(const std::string& operands) {
  const OnnxModel step = body({"i", "c", "v"}, {"w = Add(v, v)", "more = Less(w, bound)"}, {"more", "w", "i"});
  return OnnxModel(18)
      .input("n", "int64[]")
      .input("go", "bool[]")
      .input("x", "[]")
      .constant("bound", "[] 10")
      .node("y, steps = Loop(" + operands + ", x)", graph_attribute("body", step))
      .output("y")
      .output("steps");
}

TEST(ImportLoop, StopsAtItsLimitOrItsCondition) {
  expect_outputs(doubling("n, go"), {"int64[] 2", kTrue, "[] 1"}, {"[] 4", "int64[2] 0 1"});
  expect_outputs(doubling("n, go"), {"int64[] 9", kTrue, "[] 1"}, {"[] 16", "int64[4] 0 1 2 3"});
  expect_outputs(doubling("n, go"), {"int64[] 9", kFalse, "[] 1"}, {"[] 1", "int64[0]"});
  expect_outputs(doubling("n, go"), {"int64[] -1", kTrue, "[] 1"}, {"[] 1", "int64[0]"});
  expect_outputs(doubling(", go"), {"int64[] 0", kTrue, "[] 3"}, {"[] 12", "int64[2] 0 1"});
  expect_outputs(doubling("n, "), {"int64[] 1", kFalse, "[] 3"}, {"[] 6", "int64[1] 0"});
}

OnnxModel repeat(const OnnxModel& step, const std::string& outputs = "y") {
  return OnnxModel(18)
      .input("n", "int64[]")
      .input("x", "[1]")
      .node(outputs + " = Loop(n, , x)", graph_attribute("body", step))
      .output("y");
}

TEST(ImportLoop, ACarriedValueMayChangeItsSizeAndRank) {
  expect_outputs(repeat(body({"i", "c", "v"}, {"w = Concat(v, x) axis=0"}, {"c", "w"})), {"int64[] 2", "[1] 5"},
                 {"[3] 5 5 5"});
  const OnnxModel deeper = body({"i", "c", "v"}, {"w = Unsqueeze(v, a)"}, {"c", "w"}).constant("a", "int64[1] 0");
  expect_outputs(repeat(deeper), {"int64[] 3", "[1] 5"}, {"[1,1,1,1] 5"});
  // The first iteration's size must not be taken for that of all.
  const OnnxModel measured = body({"i", "c", "v"}, {"w = Concat(v, v) axis=0", "s = Shape(v)"}, {"c", "w", "s"});
  expect_outputs(repeat(measured, "z, y"), {"int64[] 3", "[1] 5"}, {"int64[3,1] 1 2 4"});
}

TEST(ImportLoop, CarriedValuesMayTradePlaces) {
  const OnnxModel model =
      OnnxModel(18)
          .input("n", "int64[]")
          .input("a", "[1]")
          .input("b", "[2]")
          .node("y, z = Loop(n, , a, b)", graph_attribute("body", body({"i", "c", "p", "q"}, {}, {"c", "q", "p"})))
          .output("y")
          .output("z");
  expect_outputs(model, {"int64[] 3", "[1] 1", "[2] 2 3"}, {"[2] 2 3", "[1] 1"});
  expect_outputs(model, {"int64[] 4", "[1] 1", "[2] 2 3"}, {"[1] 1", "[2] 2 3"});
}

TEST(ImportLoop, NestsAndSeesEveryOuterScope) {
  const OnnxModel inner = body({"j", "d", "u"}, {"t = Add(u, x)"}, {"d", "t"});
  const OnnxModel outer =
      body({"i", "c", "v"}, {}, {"c", "w"}).node("w = Loop(i, , v)", graph_attribute("body", inner));
  expect_outputs(repeat(outer), {"int64[] 4", "[1] 10"}, {"[1] 70"});
}

TEST(ImportLoop, MayTakeItsIterationAsAList) {
  const OnnxModel step =
      OnnxModel().input("i", "int64[1]").input("c", "bool[1]").input("v", "[1]").output("c").output("v").output("i");
  expect_outputs(repeat(step, "z, y"), {"int64[] 2", "[1] 0"}, {"int64[2,1] 0 1"});
}

TEST(ImportLoop, StackedRowsMustKeepTheirShape) {
  const OnnxModel growing = body({"i", "c", "v"}, {"w = Concat(v, x) axis=0"}, {"c", "w", "w"});
  expect_failing_run(repeat(growing, "z, y"), {"int64[] 2", "[1] 0"},
                     "Loop node 'z': iteration 1: cannot stack a result of shape [3]");
}

OnnxModel running_sum(int64_t opset, const std::string& call) {
  const OnnxModel step = body({"sum", "a", "b"}, {"p = Mul(a, b)", "next = Add(sum, p)"}, {"next", "next"});
  return OnnxModel(opset).node(call, graph_attribute("body", step)).output("total").output("sums");
}

TEST(ImportScan, FollowsItsAxesAndDirections) {
  const auto scan = [](const std::string& attributes) {
    return running_sum(16, "total, sums = Scan(s, x, w) num_scan_inputs=2 " + attributes)
        .input("s", "[2]")
        .input("x", "[?,?]")
        .input("w", "[?]");
  };
  const Texts square{"[2] 0 0", "[2,2] 1 2 3 4", "[2] 1 10"};
  expect_outputs(scan(""), square, {"[2] 31 42", "[2,2] 1 2 31 42"});
  expect_outputs(scan("scan_input_axes=[-1,0]"), square, {"[2] 21 43", "[2,2] 1 3 21 43"});
  expect_outputs(scan("scan_input_directions=[0,1]"), square, {"[2] 13 24", "[2,2] 10 20 13 24"});
  expect_outputs(scan("scan_output_axes=[-1] scan_output_directions=[1]"), square, {"[2] 31 42", "[2,2] 31 1 42 2"});
  expect_outputs(scan(""), {"[2] 5 6", "[0,2]", "[0]"}, {"[2] 5 6", "[0,2]"});
  expect_failing_run(scan(""), {"[2] 0 0", "[2,2] 1 2 3 4", "[3] 1 1 1"}, "the inputs differ in length");
}

TEST(ImportScan, HasABatchAndLengthsInOpset8) {
  const OnnxModel scan = running_sum(8, "total, sums = Scan(n, s, x, x) num_scan_inputs=2 directions=[0,1]")
                             .input("n", "int64[2]")
                             .input("s", "[2]")
                             .input("x", "[2,3]");
  expect_outputs(scan, {"int64[2] 3 2", "[2] 0 100", "[2,3] 1 2 3 4 5 6"}, {"[2] 10 140", "[2,3] 3 7 10 120 140 0"});
}

}  // namespace
}  // namespace mxflow::test
