// The printer and the parser.
#include "compiler/ir/text.h"

#include <cmath>

#include "compiler/ir/builder.h"
#include "dfp-format/graph/verifier.h"
#include "tests/support/harness.h"

namespace mxflow::ir {
namespace {

using test::fails_with;

std::string reprint(const std::string& text) { return print(*parse(text).at(0)); }

TEST(Text, PrintsWhatItParsed) {
  const std::string text =
      R"(graph "a \"b\"" (%x: float32[?0,2,2,1], %0 "odd\\name\x0a": int8[*]) -> ("out", "") symbols ("batch") {
  %1 = constant float32[1,1,1,2] [0.1, -2.0]
  %2 = fused {
    %3 = conv(%x, %1) {strides = [1,1], padding = same_upper} : float32[?0,2,2,2] from Conv "stem"
    %4 = unary(%3) {alpha = -0.0, beta = inf} : float32[?0,?,2,2] from Relu, "com.x::Y" "z"
    yield %4
  } : float32[?0,?,2,2]
  %5, %6 = split(%2) {axis = -1, parts = 2} : float32[?0,?,2,1], float32[?0,?,2,1]
  %7 = constant int64[2] [1, -1]
  %8 = constant int64[1] [2]
  %9 = pad(%5, %7, _, %8) : float32[?0,?,2,1]
  fused {
    yield
  }
  %10 = constant uint8[2] [0, 255]
  yield %9, %10
}
)";
  EXPECT_EQ(reprint(text), text);
}

TEST(Text, FillsInWhatIsLeftOut) {
  EXPECT_EQ(reprint(R"(graph (%x: float32[?1,2]) {  // A comment.
                         %unused = constant int32[] [1]
                         %half = constant float32[2] [0.5]
                         %y = binary(%x, %half) {}
                         yield %y
                       })"),
            R"(graph (%x: float32[?1,2]) -> ("output0") symbols ("", "") {
  %0 = constant float32[2] [0.5, 0.5]
  %1 = binary(%x, %0) : float32[?1,2]
  yield %1
}
)");
}

TEST(Text, ReadsSeveralGraphs) {
  const auto graphs = parse(R"(graph "a" () { yield } graph "b" () { yield })");
  ASSERT_EQ(graphs.size(), 2);
  EXPECT_EQ(graphs[1]->name, "b");
}

TEST(Text, RandomConstantsFollowTheirSeed) {
  const auto graph = std::move(parse("graph () { %w = constant float32[4,5] random 7 yield %w }")[0]);
  EXPECT_TRUE(
      test::near(*graph->body().results()[0]->constant(), test::random_tensor(ElementType::kFloat32, {4, 5}, 7), 0));
}

TEST(Text, KeepsEveryBitOfEveryType) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<double> values{0,    -0.0,   1,     1.0 / 3,   -1e-7,      1e-45,        5e-324, 65504,
                                   1e16, 3.4e38, 1e300, kInfinity, -kInfinity, std::nan(""), -129};
  for (int number = 0; number < 32; ++number) {
    const std::optional<ElementType> type = dfp::element_type_numbered(number);
    if (!type) continue;
    Graph graph;
    Value* constant = graph.add_constant(dfp::share(dfp::tensor_from_doubles(*type, {std::ssize(values)}, values)));
    graph.body().add_result(constant);
    graph.output_names = {"out"};
    const auto parsed = std::move(parse(print(graph))[0]);
    const auto before = constant->constant()->bytes();
    const auto after = parsed->body().results()[0]->constant()->bytes();
    EXPECT_TRUE(std::equal(before.begin(), before.end(), after.begin(), after.end())) << print(graph);
  }
}

TEST(Text, LeavesOutLargeConstantsOnRequest) {
  const std::string text = print(*parse("graph () { %w = constant int8[3] [1] yield %w }")[0], {.most_elements = 2});
  EXPECT_NE(text.find("constant int8[3] [...]"), std::string::npos);
  EXPECT_TRUE(fails_with("printed without its elements", [&] { parse(text); }));
}

TEST(Text, ErrorsGiveThePlaceAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"yield %y", "line 2, column 7: %y is not defined here"},
      {"%x = unary(%x)", "line 2, column 1: %x is defined twice"},
      {"%y = frobnicate(%x)", "line 2, column 6: unknown operator 'frobnicate'"},
      {"%y = unary(%x) {colour = 1}", "column 6: unary has no attribute 'colour'"},
      {"%y = unary(%x) {alpha = 1}", "attribute 'alpha' has the wrong kind of value"},
      {"%y = unary(%x) {alpha = 1.0.0}", "column 25: expected a number, found '1.0.0'"},
      {"%y = unary(%x %x)", "column 15: expected ')', found '%'"},
      {"%y = binary(%x)", "column 6: binary lacks its operand 1"},
      {"%y = unary(%x) : float32[3]", "column 18: the result is float32[2], not float32[3]"},
      {"%y, %z = unary(%x)", "column 1: 2 names are given to 1 results"},
      {"%y = fused { %i = unary(%x) yield %i } yield %i", "column 46: %i is not defined here"},
      {"%y = unary(%x) from Relu \"open", "column 26: the string does not end"},
      {R"(%y = unary(%x) from Relu "\q")", "column 27: unknown escape"},
      {"%y = unary(%x)", "line 3, column 1: expected an operator or 'yield', found '}'"},
      {"%c = constant float33[] [1]", "column 15: unknown element type 'float33'"},
      {"%c = constant int8[2] [1, 128]", "column 27: 128 is out of range"},
      {"%c = constant bool[] [2]", "2 is out of range"},
      {"%c = constant int64[] [99999999999999999999]", "is out of range"},
      {"%c = constant int8[] [0.5]", "expected an integer, found '0.5'"},
      {"%c = constant int8[3] [1, 2]", "column 23: int8[3] has 3 elements, not 2"},
      {"%c = constant int8[?] [1]", "needs a static shape"},
      {"%c = constant int8[-1] [1]", "negative size"},
      {"%c = constant int8[?99999999999] [1]", "symbol 99999999999 is out of range"},
      {"%c = constant int8[1000000,1000000] [1]", "a filled or random constant has at most"},
      {"%c = constant int8[1000000,1000000] random 1", "a filled or random constant has at most"},
  };
  for (const auto& [line, message] : cases) {
    const std::string text = "graph (%x: float32[2]) {\n" + line + "\n}";
    EXPECT_TRUE(fails_with(message, [&] { parse(text); })) << line;
  }
}

TEST(Text, EveryTruncationIsAnError) {
  const std::string text = R"(graph "g" (%x "\x41": int8[?0,?]) -> ("y") symbols ("n") {
    %c = constant float32[2] [1.5, 2] %y = fused { %z = softmax(%c) {axis = 0} : float32[2] from A "b" yield %z }
    yield %y })";
  parse(text);
  for (size_t length = 0; length < text.size(); ++length) {
    EXPECT_TRUE(fails_with("column", [&] { parse(text.substr(0, length)); })) << length;
  }
}

TEST(Text, BoundsNesting) {
  const auto nested = [](int depth) {
    std::string text = "graph () {";
    for (int level = 0; level < depth; ++level) text += " fused {";
    for (int level = 0; level <= depth; ++level) text += " yield }";
    return text;
  };
  EXPECT_EQ(parse(nested(ir::kMaxNesting))[0]->node_count(), ir::kMaxNesting);
  EXPECT_TRUE(fails_with("nested more than", [&] { parse(nested(100000)); }));
}

}  // namespace
}  // namespace mxflow::ir
