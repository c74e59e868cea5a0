// Use lists, erasing, copies, groups, and what the verifier refuses.
#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/verifier.h"
#include "tests/support/harness.h"

namespace mxflow::ir {
namespace {

class GraphTest : public ::testing::Test {
 protected:
  GraphTest() {
    walk(graph->body(), [&](Node& node) { nodes[node.origins.at(0).op_type] = &node; });
  }

  ::testing::AssertionResult refuses(const std::string& message) const {
    return test::fails_with(message, [&] { verify(*graph); });
  }

  std::unique_ptr<Graph> graph = std::move(parse(R"(graph (%x: float32[2], %y: float32[3]) {
    %c = constant float32[] [2.0]
    %a = binary(%x, %c) from A
    %b = binary(%a, %a) from B
    %f = fused {
      %i = unary(%b) from Inner
      yield %i
    } from F
    %d = unary(%f) from D
    yield %d
  })")[0]);
  std::map<std::string, Node*> nodes;
  Value* x = graph->body().arguments()[0];
};

TEST_F(GraphTest, KnowsTheOnlyUser) {
  EXPECT_EQ(x->only_user(), nodes["A"]);
  EXPECT_EQ(nodes["A"]->output()->only_user(), nullptr);  // It is read twice.
  EXPECT_EQ(nodes["B"]->output()->only_user(), nodes["Inner"]);
  EXPECT_EQ(nodes["D"]->output()->only_user(), nullptr);  // It is a result.
  EXPECT_TRUE(nodes["D"]->is_used());
}

TEST_F(GraphTest, ReplacesOperandsAndResults) {
  nodes["A"]->output()->replace_uses_with(x);
  nodes["D"]->output()->replace_uses_with(x);
  EXPECT_EQ(nodes["B"]->inputs(), (Values{x, x}));
  EXPECT_EQ(graph->body().results(), Values{x});
  EXPECT_EQ(x->uses().size(), 4);
  EXPECT_FALSE(nodes["A"]->is_used());
}

TEST_F(GraphTest, ErasesWhatFedADeadNode) {
  nodes["B"]->output()->replace_uses_with(x);
  erase_if_unused(nodes["D"]);
  EXPECT_EQ(graph->node_count(), 5);
  erase_if_unused(nodes["B"]);
  EXPECT_EQ(graph->node_count(), 3);
  graph->drop_unused_constants();
  EXPECT_TRUE(graph->constants().empty());
  verify(*graph);
}

TEST_F(GraphTest, ACopyIsItsOwnAndSharesTheElements) {
  const std::string text = print(*graph);
  const Graph copy = *graph;
  EXPECT_EQ(copy.constants()[0]->constant(), graph->constants()[0]->constant());
  EXPECT_EQ(x->uses().size(), 1);
  graph.reset();
  verify(copy);
  EXPECT_EQ(print(copy), text);
}

TEST_F(GraphTest, ACopyReadsNoConstant) {
  int reads = 0;
  nodes["A"]->set_input(1, graph->add_constant(x->type(), [&] {
    ++reads;
    return dfp::share(test::floats({2}, {1, 2}));
  }));
  const Graph copy = *graph;
  verify(copy);
  EXPECT_EQ(reads, 0);
  EXPECT_TRUE(test::near(*copy.constants()[0]->load(), test::floats({2}, {1, 2})));
}

TEST_F(GraphTest, DissolvingAGroupKeepsItsNodes) {
  EXPECT_EQ(group_of(*nodes["Inner"]), nodes["F"]);
  EXPECT_EQ(&head_of(*nodes["F"]), nodes["Inner"]);
  run_pass(dissolve_groups, *graph);
  EXPECT_EQ(group_of(*nodes["Inner"]), nullptr);
  EXPECT_EQ(nodes["B"]->next(), nodes["Inner"]);
  EXPECT_EQ(nodes["D"]->previous(), nodes["Inner"]);
  EXPECT_EQ(nodes["D"]->input(0), nodes["Inner"]->output());
}

TEST_F(GraphTest, KeepsANodeInUse) {
  EXPECT_TRUE(test::fails_with("erased while in use", [&] { graph->body().erase(nodes["A"]); }));
}

TEST_F(GraphTest, RefusesAUseBeforeItsDefinition) {
  graph->body().insert(graph->body().remove(nodes["A"]));
  EXPECT_TRUE(refuses("operand 0 is not defined there"));
}

TEST_F(GraphTest, RefusesAUseOutsideItsRegion) {
  nodes["D"]->set_input(0, nodes["Inner"]->output());
  EXPECT_TRUE(refuses("operand 0 is not defined there"));
}

TEST_F(GraphTest, RefusesAResultOutsideItsRegion) {
  nodes["D"]->output()->replace_uses_with(nodes["Inner"]->output());
  EXPECT_TRUE(refuses("yielded value 0 is not defined there"));
}

TEST_F(GraphTest, RefusesAnotherGraphsConstant) {
  Graph other;
  nodes["A"]->set_input(1, Builder(other, other.body()).scalar(ElementType::kFloat32, 1));
  EXPECT_TRUE(refuses("operand 1 is not defined there"));
}

TEST_F(GraphTest, RefusesOperandsThatTheRuleRejects) {
  nodes["B"]->set_input(1, graph->body().arguments()[1]);
  EXPECT_TRUE(refuses("do not broadcast"));
}

TEST_F(GraphTest, RefusesAWrongType) {
  nodes["D"]->output()->fact.type.shape = Dims{5};
  EXPECT_TRUE(refuses("its result is float32[2], not float32[5]"));
}

TEST_F(GraphTest, RefusesAnUnknownSymbol) {
  x->fact.type.shape = Dims{Dim::symbol(0)};
  EXPECT_TRUE(refuses("symbol 0 does not exist"));
}

TEST_F(GraphTest, RefusesArgumentsInANestedRegion) {
  nodes["F"]->regions()[0]->add_argument(x->type());
  EXPECT_TRUE(refuses("must have no arguments"));
}

TEST_F(GraphTest, RefusesBadPortNames) {
  graph->input_names = {"x", "x"};
  EXPECT_TRUE(refuses("two inputs are named 'x'"));
  graph->output_names.clear();
  EXPECT_TRUE(refuses("1 outputs, but 0 output names"));
}

}  // namespace
}  // namespace mxflow::ir
