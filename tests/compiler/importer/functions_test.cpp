// A model's own functions.
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include "tests/compiler/importer/nested_graphs.h"

namespace mxflow::test {
namespace {

OnnxModel calling(const Texts& nodes) { return body({}, nodes, {"y"}).input("x", "[2]"); }

std::string reference(const std::string& name, const std::string& outer, const std::string& type = "FLOAT") {
  return fmt::format("attribute {{ name: '{}' ref_attr_name: '{}' type: {} }}", name, outer, type);
}

const std::string kLeaky = function(
    "Leaky", body({"x"}, {}, {"y"}).node("y = LeakyRelu(x)", reference("alpha", "slope")), "attribute: 'slope'");

TEST(ImportFunctions, NestAndKeepTheirNamesApart) {
  const OnnxModel model = calling({"t = local.Outer(x)", "y = local.Outer(t)"})
                              .model(function("Outer", body({"y"}, {"t = local.Twice(y)", "x = Add(t, y)"}, {"x"})))
                              .model(function("Twice", body({"t"}, {"y = Add(t, t)"}, {"y"})));
  expect_outputs(model, {"[2] 1 2"}, {"[2] 9 18"});
  EXPECT_EQ(model.import().graph->body().nodes().front().describe(), "Add node 't/t/y'");
}

// Each function hands on a graph that calls the next with the graph that it was given, which doubles the depth.
TEST(ImportFunctions, AGraphInAnAttributeLiesAsDeepAsWhereItIsUsed) {
  const auto as_attribute = [](const std::string& node, const std::string& output) {
    return fmt::format(
        "attribute {{ name: 'b' type: GRAPH g {{ node {{ {} output: '{}' }} output {{ name: '{}' }} }} }}", node,
        output, output);
  };
  const std::string both = reference("then_branch", "b", "GRAPH") + reference("else_branch", "b", "GRAPH");
  std::string functions = function("F0", body({"c"}, {}, {"y"}).node("y = If(c)", both), "attribute: 'b'");
  for (int level = 1; level <= 12; ++level) {
    const std::string inner =
        fmt::format("op_type: 'F{}' domain: 'local' input: 'c' {}", level - 1, reference("b", "b", "GRAPH"));
    const OnnxModel calls =
        body({"c"}, {}, {"y"}).node(fmt::format("y = local.F{}(c)", level - 1), as_attribute(inner, "z"));
    functions += function(fmt::format("F{}", level), calls, "attribute: 'b'");
  }
  const OnnxModel model = calling({})
                              .constant("c", "bool[] 1")
                              .node("y = local.F12(c)", as_attribute("op_type: 'Relu' input: 'x'", "r"))
                              .model(functions);
  EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, "more than 32 deep", [&] { model.import(); }));
}

TEST(ImportFunctions, ALongNameIsNotCopiedWholeIntoEachNode) {
  const OnnxModel model =
      calling({}).node("y = local.Leaky(x)", "name: '" + std::string(100'000, 'n') + "'").model(kLeaky);
  EXPECT_LT(model.import().graph->body().nodes().front().origins[0].name.size(), 2048);
}

TEST(ImportFunctions, PassAttributesOnAlsoIntoSubgraphs) {
  const OnnxModel branch = body({}, {}, {"b"}).node("b = local.Leaky(v)", reference("slope", "k"));
  const OnnxModel outer = body({"v"}, {"sum = ReduceSum(v) keepdims=0", "c = Cast(sum) to=9"}, {"w"})
                              .node("w = If(c)", branches(branch, body({}, {}, {"v"})));
  const std::string functions = kLeaky + function("Outer", outer, "attribute: 'k'");
  expect_outputs(calling({"y = local.Outer(x) k=0.5"}).model(functions), {"[2] -2 1"}, {"[2] -1 1"});
  expect_outputs(calling({"y = local.Outer(x)"}).model(functions), {"[2] -2 1"}, {"[2] -0.02 1"});
}

TEST(ImportFunctions, IgnoreAnAttributeThatTheyDoNotRead) {
  expect_outputs(calling({"y = local.Leaky(x) alpha=0.5"}).model(kLeaky), {"[2] -2 1"}, {"[2] -0.02 1"});
}

TEST(ImportFunctions, MayBeCalledWithFewerInputsAndOutputs) {
  const std::string clip =
      function("Bound", body({"x", "low", "high"}, {"y = Clip(x, low, high)", "z = Neg(low)"}, {"y", "z"}));
  expect_outputs(calling({"y = local.Bound(x, , one)"}).constant("one", "[] 1").model(clip), {"[2] -2 2"},
                 {"[2] -2 1"});
}

TEST(ImportFunctions, FollowTheirOwnOpset) {
  const OnnxModel old = OnnxModel(11).input("x", "[*]").node("y = Unsqueeze(x) axes=[0]").output("y");
  expect_outputs(calling({"y = local.Old(x)"}).model(function("Old", old)), {"[2] 1 2"}, {"[1,2] 1 2"});
}

TEST(ImportFunctions, HaveDefaultsAndOverloads) {
  onnx::ModelProto model;
  model.ParseFromString(calling({"t = local.Leaky(x)", "u = local.Leaky(t) slope=0.25", "y = local.Leaky(u)"})
                            .model(kLeaky + function("Leaky", body({"x"}, {"y = Neg(x)"}, {"y"})))
                            .bytes());
  onnx::AttributeProto slope;
  slope.set_name("slope");
  slope.set_type(onnx::AttributeProto::FLOAT);
  slope.set_f(0.5F);
  model.mutable_functions(0)->mutable_unknown_fields()->AddLengthDelimited(11, slope.SerializeAsString());
  model.mutable_functions(1)->mutable_unknown_fields()->AddLengthDelimited(13, "negated");
  model.mutable_graph()->mutable_node(2)->mutable_unknown_fields()->AddLengthDelimited(8, "negated");
  const importer::Imported imported = importer::import_bytes(model.SerializeAsString(), "model");
  EXPECT_TRUE(near(run(*imported.graph, tensors({"[2] -8 1"})), tensors({"[2] 1 -1"})));
}

TEST(ImportFunctions, RefuseWhatCannotBeUnfolded) {
  const auto refused = [](const std::string& call, const std::string& functions, const std::string& message) {
    return fails_with(message, [&] { calling({call}).model(functions).import(); });
  };
  EXPECT_TRUE(
      refused("y = local.F(x)", function("F", body({"x"}, {"y = local.F(x)"}, {"y"})), "a function calls itself"));
  EXPECT_TRUE(
      refused("y = local.F(x)", function("F", body({"x"}, {"y = Odd(x)"}, {"y"})), "unsupported operator: Odd"));
  EXPECT_TRUE(
      refused("y = local.F(x)", function("F", body({"v"}, {"y = Neg(x)"}, {"y"})), "tensor 'x' is not defined"));
  EXPECT_TRUE(refused("y = local.Leaky(x, x)", kLeaky, "has 2 inputs and 1 outputs, but the function has 1 and 1"));
  EXPECT_TRUE(refused("y = local.Leaky(x)", kLeaky + kLeaky, "function 'local.Leaky' is defined twice"));
}

}  // namespace
}  // namespace mxflow::test
