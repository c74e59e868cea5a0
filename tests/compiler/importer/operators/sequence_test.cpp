// Sequences and optionals, both where the importer can follow them and where only the run can.
#include "dfp-format/core/ops/control.h"
#include "tests/compiler/importer/nested_graphs.h"

namespace mxflow::test {
namespace {

// The sequence "s" holds [1,2], [3] and [[4]]. The position "p" is known or not.
OnnxModel with_position(bool is_known, int position, const Texts& nodes) {
  OnnxModel model = body({}, nodes, {"y"})
                        .constant("a", "[2] 1 2")
                        .constant("b", "[1] 3")
                        .constant("c", "[1,1] 4")
                        .constant("extra", "[] 9")
                        .constant("first", "int64[] 0")
                        .constant("last", "int64[] -1")
                        .node("s = SequenceConstruct(a, b, c)");
  return is_known ? model.constant("p", fmt::format("int32[] {}", position)) : model.input("p", "int32[]");
}

void expect_at(int position, const Texts& nodes, const std::string& expected) {
  expect_outputs(with_position(true, position, nodes), {}, {expected});
  expect_outputs(with_position(false, position, nodes), {fmt::format("int32[] {}", position)}, {expected});
}

void expect_outside(int position, const Texts& nodes) {
  EXPECT_TRUE(fails_with("is outside a sequence of 3", [&] { with_position(true, position, nodes).import(); }));
  expect_failing_run(with_position(false, position, nodes), {fmt::format("int32[] {}", position)},
                     "the position is outside the sequence");
}

TEST(ImportSequence, At) {
  const Texts at{"y = SequenceAt(s, p)"};
  expect_at(0, at, "[2] 1 2");
  expect_at(1, at, "[1] 3");
  expect_at(-1, at, "[1,1] 4");
  expect_outside(3, at);
  expect_outside(-4, at);
}

TEST(ImportSequence, Insert) {
  const std::string insert = "t = SequenceInsert(s, extra, p)";
  expect_at(0, {insert, "y = SequenceAt(t, first)"}, "[] 9");
  expect_at(3, {insert, "y = SequenceAt(t, last)"}, "[] 9");
  expect_at(-1, {insert, "y = SequenceAt(t, last)"}, "[1,1] 4");
  expect_at(1, {insert, "u = SequenceInsert(t, a)", "v = Identity(u)", "y = SequenceLength(v)"}, "int64[] 5");
  expect_outside(4, {insert, "y = SequenceLength(t)"});
}

TEST(ImportSequence, Erase) {
  expect_at(0, {"t = SequenceErase(s, p)", "y = SequenceAt(t, first)"}, "[1] 3");
  expect_at(-1, {"t = SequenceErase(s, p)", "y = ConcatFromSequence(t) axis=0"}, "[3] 1 2 3");
  expect_at(1, {"t = SequenceErase(s, p)", "u = SequenceErase(t)", "y = ConcatFromSequence(u) axis=0"}, "[2] 1 2");
  expect_outside(3, {"t = SequenceErase(s, p)", "y = SequenceLength(t)"});
}

TEST(ImportSequence, SplitAndConcat) {
  const std::string x = "[2,3] 1 2 3 4 5 6";
  for (const char* type : {"[2,3]", "[?,?]"}) {
    const auto model = [&](const Texts& nodes) {
      return body({}, nodes, {"y"})
          .input("x", type)
          .constant("two", "int64[] 2")
          .constant("sizes", "int32[3] 1 0 2")
          .constant("last", "int64[] -1");
    };
    expect_outputs(model({"s = SplitToSequence(x) axis=1 keepdims=0", "y = ConcatFromSequence(s) axis=0 new_axis=1"}),
                   {x}, {"[3,2] 1 4 2 5 3 6"});
    expect_outputs(model({"s = SplitToSequence(x)", "y = ConcatFromSequence(s) axis=-1 new_axis=1"}), {x},
                   {"[1,3,2] 1 4 2 5 3 6"});
    expect_outputs(model({"s = SplitToSequence(x, two) axis=-1", "y = SequenceAt(s, last)"}), {x}, {"[2,1] 3 6"});
    expect_outputs(model({"s = SplitToSequence(x, sizes) axis=1 keepdims=0", "y = SequenceAt(s, last)"}), {x},
                   {"[2,2] 2 3 5 6"});
  }
  const OnnxModel open = body({}, {"s = SplitToSequence(x, n)", "y = ConcatFromSequence(s) axis=0"}, {"y"})
                             .input("x", "[?]")
                             .input("n", "int64[?]");
  expect_outputs(open, {"[3] 1 2 3", "int64[3] 2 0 1"}, {"[3] 1 2 3"});
  expect_failing_run(open, {"[3] 1 2 3", "int64[2] 1 1"}, "do not add up to the whole");
  expect_failing_run(open, {"[0]", "int64[0]"}, "the sequence is empty");
}

TEST(ImportSequence, SplitsIntoPartsOfAnySize) {
  const OnnxModel model =
      body({}, {"s = SplitToSequence(x, n)", "y = SequenceLength(s)"}, {"y"}).input("x", "[?]").input("n", "int64[]");
  const OnnxModel whole = body({}, {"s = SplitToSequence(x, n)", "y = SequenceLength(s)"}, {"y"})
                              .input("x", "[?]")
                              .constant("n", "int64[] 9223372036854775807");
  expect_outputs(model, {"[3] 1 2 3", "int64[] 2"}, {"int64[] 2"});
  expect_outputs(whole, {"[3] 1 2 3"}, {"int64[] 1"});
  expect_outputs(whole, {"[0]"}, {"int64[] 0"});
}

TEST(ImportSequence, SlicesAndJoinsWithoutALoop) {
  const OnnxModel model =
      body({}, {"s = SplitToSequence(x) axis=1", "y = ConcatFromSequence(s) axis=-2"}, {"y"}).input("x", "[?,?]");
  const importer::Imported imported = model.import();
  for (const ir::Node& node : imported.graph->body().nodes()) EXPECT_EQ(node.as<dfp::Loop>(), nullptr);
  expect_outputs(model, {"[2,2] 1 2 3 4"}, {"[4,1] 1 3 2 4"});
  expect_failing_run(model, {"[2,0]"}, "the sequence is empty");
}

TEST(ImportSequence, JoinsOnlyTensorsThatFit) {
  const auto model = [](const std::string& attributes) {
    return body({},
                {"s = SequenceConstruct(a)", "t = SequenceInsert(s, b, p)", "y = ConcatFromSequence(t) " + attributes},
                {"y"})
        .input("a", "[?,?]")
        .input("b", "[?,?]")
        .input("p", "int64[]");
  };
  expect_outputs(model("axis=0"), {"[1,2] 1 2", "[2,2] 3 4 5 6", "int64[] 0"}, {"[3,2] 3 4 5 6 1 2"});
  expect_failing_run(model("axis=0"), {"[2,1] 1 2", "[0,2]", "int64[] 0"}, "do not fit together");
  expect_failing_run(model("axis=0 new_axis=1"), {"[1,2] 1 2", "[2,1] 3 4", "int64[] 0"}, "do not fit together");
}

TEST(ImportSequence, KeepsItsSizesForALoopThatNeverRuns) {
  const auto model = [](const std::string& type) {
    return body({}, {"s = SplitToSequence(x) keepdims=0"}, {"y"})
        .input("x", type)
        .input("n", "int64[]")
        .node("y = Loop(n, )", graph_attribute("body", body({"i", "c"}, {"row = SequenceAt(s, i)"}, {"c", "row"})));
  };
  for (const char* type : {"[2,3]", "[?,3]"}) {
    expect_outputs(model(type), {"[2,3] 1 2 3 4 5 6", "int64[] 0"}, {"[0,3]"});
    expect_outputs(model(type), {"[2,3] 1 2 3 4 5 6", "int64[] 2"}, {"[2,3] 1 2 3 4 5 6"});
    expect_failing_run(model(type), {"[2,3] 1 2 3 4 5 6", "int64[] 3"}, "the position is outside the sequence");
  }
}

TEST(ImportSequence, KeepsItsRankWhereABranchReadsItOnlyOnceItIsFilled) {
  const OnnxModel later = body({}, {"p = SequenceAt(s, last)", "w = Einsum(p, x) equation=i...,i->i..."}, {"w"});
  const OnnxModel step = body({"i", "c", "s"}, {"is_first = Equal(i, zero)"}, {"c", "t"})
                             .node("v = If(is_first)", branches(body({}, {}, {"x"}), later))
                             .node("t = SequenceInsert(s, v)");
  const OnnxModel model = body({}, {"e = SequenceEmpty()"}, {"y"})
                              .input("x", "[2]")
                              .input("n", "int64[]")
                              .constant("zero", "int64[] 0")
                              .constant("last", "int64[] -1")
                              .node("all = Loop(n, , e)", graph_attribute("body", step))
                              .node("y = ConcatFromSequence(all) axis=0");
  expect_outputs(model, {"[2] 2 3", "int64[] 3"}, {"[6] 2 3 4 9 8 27"});
}

TEST(ImportSequence, GrowsInALoopAndPassesThroughABranch) {
  const OnnxModel step = body({"i", "c", "s"}, {"r = Range(zero, i, one)", "t = SequenceInsert(s, r)"}, {"c", "t"});
  const OnnxModel model = body({}, {"e = SequenceEmpty() dtype=7", "y = ConcatFromSequence(kept) axis=0"}, {"y"})
                              .input("n", "int64[]")
                              .input("all", "bool[]")
                              .constant("zero", "int64[] 0")
                              .constant("one", "int64[] 1")
                              .node("grown = Loop(n, , e)", graph_attribute("body", step))
                              .node("kept = If(all)", branches(body({}, {}, {"grown"}),
                                                               body({}, {"less = SequenceErase(grown)"}, {"less"})));
  expect_outputs(model, {"int64[] 4", "bool[] 1"}, {"int64[6] 0 0 1 0 1 2"});
  expect_outputs(model, {"int64[] 4", "bool[] 0"}, {"int64[3] 0 0 1"});
}

TEST(ImportSequence, Map) {
  const OnnxModel step =
      body({"p", "q", "k"}, {"sum = Add(p, q)", "r = Mul(sum, k)", "size = Shape(p)"}, {"r", "size"});
  const OnnxModel model =
      body({}, {"s = SequenceConstruct(a, b)", "y = ConcatFromSequence(t) axis=0", "z = ConcatFromSequence(u) axis=0"},
           {"y", "z"})
          .input("a", "[2]")
          .input("b", "[?]")
          .constant("ten", "[] 10")
          .node("t, u = SequenceMap(s, s, ten)", graph_attribute("body", step));
  expect_outputs(model, {"[2] 1 2", "[1] 3"}, {"[3] 20 40 60", "int64[2] 2 1"});
}

TEST(ImportSequence, IsRefusedWhereATensorBelongs) {
  const auto refused = [](const Texts& nodes, const std::string& message) {
    return fails_with(message, [&] { with_position(true, 0, nodes).import(); });
  };
  EXPECT_TRUE(refused({"y = Relu(s)"}, "input 0 must be a tensor, not a sequence"));
  EXPECT_TRUE(refused({"y = SequenceLength(a)"}, "input 0 must be a sequence, not a tensor"));
  EXPECT_TRUE(refused({"y = SequenceInsert(s, p)"}, "a sequence of float32 cannot hold int32[]"));
}

TEST(ImportOptional, MayOrMayNotHaveAnElement) {
  const OnnxModel none =
      body({}, {}, {"o"})
          .node("o = Optional()", "attribute { name: 'type' type: TYPE_PROTO tp { tensor_type { elem_type: 1 } } }");
  const auto model = [&](const std::string& use) {
    return body({}, {use}, {"y"})
        .input("c", "bool[]")
        .input("x", "[1,2]")
        .node("maybe = If(c)", branches(body({}, {"o = Optional(x)"}, {"o"}), none));
  };
  expect_outputs(model("y = OptionalHasElement(maybe)"), {"bool[] 1", "[1,2] 1 2"}, {"bool[] 1"});
  expect_outputs(model("y = OptionalHasElement(maybe)"), {"bool[] 0", "[1,2] 1 2"}, {"bool[] 0"});
  expect_outputs(model("y = OptionalGetElement(maybe)"), {"bool[] 1", "[1,2] 1 2"}, {"[1,2] 1 2"});
  expect_failing_run(model("y = OptionalGetElement(maybe)"), {"bool[] 0", "[1,2] 1 2"}, "the optional has no element");
  expect_outputs(model("e = OptionalGetElement(maybe)").node("y = Einsum(e) equation=i...->..."),
                 {"bool[] 1", "[1,2] 1 2"}, {"[2] 1 2"});
  EXPECT_TRUE(fails_with("must be a tensor, not an optional", [&] { model("y = Relu(maybe)").import(); }));
}

}  // namespace
}  // namespace mxflow::test
