// Cutting a graph, and pinning its inputs' shapes.
#include "mxflow/compiler.h"
#include "tests/compiler/importer/nested_graphs.h"

namespace mxflow::test {
namespace {

OnnxModel chain() {
  return body({}, {"p, q = Split(x) axis=1 num_outputs=2", "r = Mul(p, w)", "s = Add(r, q)", "y = Add(s, z)"}, {"y"})
      .input("x", "[batch,2]")
      .input("z", "[1]")
      .constant("w", "[] 10");
}

TEST(ImportPorts, ANameCannotPassForAPartOfAnother) {
  EXPECT_TRUE(fails_with("cannot end in #present", [] { chain().input("z#present", "bool[]").import(); }));
}

std::string ports(const OnnxModel& model, const CompileOptions& options) {
  const Program program = load(*importer::import_bytes(model.bytes(), "model", options).graph);
  std::string text;
  for (const Port& port : program.models()[0].inputs) text += port.name + ":" + describe_type(port) + " ";
  text += "->";
  for (const Port& port : program.models()[0].outputs) text += " " + port.name + ":" + describe_type(port);
  return text;
}

TEST(ImportPorts, OutliveATemporaryCompilation) {
  const std::string file = chain().bytes();
  std::string names;
  for (const ModelSummary& model : compile_bytes({{"chain", std::as_bytes(std::span(file))}}).models()) {
    for (const Port& port : model.info.inputs) names += port.name;
  }
  EXPECT_EQ(names, "xz");
}

TEST(ImportPorts, CutAtNamedTensors) {
  EXPECT_EQ(ports(chain(), {.outputs = {"r", "x"}}), "x:float32[batch,2] -> r:float32[batch,1] x:float32[batch,2]");
  EXPECT_EQ(ports(chain(), {.inputs = {"s"}}), "s:float32[batch,1] z:float32[1] -> y:float32[batch,1]");
  EXPECT_EQ(ports(chain(), {.inputs = {"w"}, .outputs = {"r"}}),
            "w:float32[] x:float32[batch,2] -> r:float32[batch,1]");
}

TEST(ImportPorts, CutOneOutputOfANodeAndKeepTheOther) {
  const importer::Imported cut = importer::import_bytes(chain().bytes(), "model", {.inputs = {"p"}, .outputs = {"s"}});
  EXPECT_TRUE(near(run(*cut.graph, tensors({"[1,1] 5", "[1,2] 1 2"})), tensors({"[1,1] 52"})));
}

TEST(ImportPorts, CutUnsupportedOperatorsAway) {
  const OnnxModel model = body({}, {"a = Odd(x)", "b = Identity(a)", "y = Odder(b)"}, {"y"}).input("x", "[1]");
  const CompileOptions middle{.inputs = {"a"}, .outputs = {"b"}};
  EXPECT_EQ(ports(model, middle), "a:float32[*] -> b:float32[*]");
  const std::string declared =
      "value_info { name: 'a' type { tensor_type { elem_type: 7 shape { dim { dim_value: 3 } } } } }";
  EXPECT_EQ(ports(OnnxModel(model).graph(declared), middle), "a:int64[3] -> b:int64[3]");
  EXPECT_EQ(ports(chain().node("unread = Odd(x)"), {}), ports(chain(), {}));
}

TEST(ImportPorts, PinAndOpenSizes) {
  EXPECT_EQ(ports(chain(), {.input_shapes = {{"x", {3, 4}}}}), "x:float32[3,4] z:float32[1] -> y:float32[3,2]");
  EXPECT_EQ(ports(chain(), {.outputs = {"p"}, .input_shapes = {{"", {std::nullopt, std::nullopt}}}}),
            "x:float32[batch,?] -> p:float32[batch,?]");
  EXPECT_EQ(ports(chain(), {.inputs = {"s"}, .input_shapes = {{"x", {3, 4}}}}),
            "s:float32[3,2] z:float32[1] -> y:float32[3,2]");
}

TEST(ImportPorts, NameWhatDoesNotFit) {
  const auto refused = [](const CompileOptions& options, const std::string& message) {
    return fails_as(ErrorKind::kInvalid, message, [&] { ports(chain(), options); });
  };
  EXPECT_TRUE(refused({.inputs = {"t"}}, "cannot make 't' an input"));
  EXPECT_TRUE(refused({.outputs = {"r", "r"}}, "'r' is named twice as an output"));
  EXPECT_TRUE(refused({.input_shapes = {{"", {1}}}}, "needs the name of its input; the inputs are 'x', 'z'"));
  EXPECT_TRUE(refused({.input_shapes = {{"r", {1}}}}, "a shape is given for 'r', but the inputs are"));
  EXPECT_TRUE(refused({.input_shapes = {{"z", {1}}, {"z", {2}}}}, "two shapes are given for 'z'"));
  EXPECT_TRUE(refused({.input_shapes = {{"x", {1}}}}, "input 'x': the shape [1] was given, but the input has rank 2"));
  EXPECT_TRUE(refused({.input_shapes = {{"z", {-1}}}}, "negative size"));
  EXPECT_TRUE(
      refused({.input_shapes = {{"x", {1, 4}}, {"z", {3}}}}, "Add node 'y': shapes [1,2] and [3] do not broadcast"));
}

TEST(ImportPorts, TakeConstantsInPlaceOfInputs) {
  const Tensor z = floats({1}, {100});
  const auto graph = importer::import_bytes(chain().bytes(), "model", {.constants = {{"z", z.view()}}}).graph;
  EXPECT_TRUE(near(run(*graph, tensors({"[1,2] 1 2"})), tensors({"[1,1] 112"})));
  EXPECT_TRUE(fails_with("constant 'q': the model has no such input",
                         [&] { ports(chain(), {.constants = {{"q", z.view()}}}); }));
  EXPECT_TRUE(fails_with("constant 'x': the model takes", [&] { ports(chain(), {.constants = {{"x", z.view()}}}); }));
}

TEST(ImportPorts, SplitSequencesAndOptionalsIntoTensorsAndCheckThem) {
  const OnnxModel model = OnnxModel(18)
                              .graph(
                                  "input { name: 's' type { sequence_type { elem_type { tensor_type { elem_type: 1 "
                                  "shape { dim {} } } } } } }")
                              .node("t = SequenceErase(s)")
                              .node("y = Optional(t)")
                              .output("y");
  EXPECT_EQ(ports(model, {}).substr(0, 49), "s#elements:float32[?] s#shapes:int64[?,16] -> y#e");
  // The rows of a table of shapes, from each one's first two entries.
  const auto shapes = [](const Texts& rows) {
    std::string text = "int64[" + std::to_string(rows.size()) + ",16]";
    for (const std::string& row : rows) {
      text.append(" ").append(row).append(" -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1 -1");
    }
    return text;
  };
  EXPECT_TRUE(near(model.run_optimised({"[3] 1 2 3", shapes({"2 -1", "1 -1"})}),
                   tensors({"[2] 1 2", shapes({"2 -1"}), "bool[] 1"})));
  for (const auto& [row, message] :
       {std::pair{"2 -1", "do not add up"}, {"1 3", "must have rank 1"}, {"-1 3", "a negative size"}}) {
    const Texts inputs{"[3] 1 2 3", shapes({row})};
    EXPECT_TRUE(fails_with(message, [&] { model.run_optimised(inputs); }));
  }
}

TEST(ImportPorts, RefuseACutAtASequence) {
  const OnnxModel model = body({}, {"s = SequenceConstruct(x)", "y = SequenceLength(s)"}, {"y"}).input("x", "[2]");
  EXPECT_TRUE(
      fails_with("input 's': a model can be cut only at a plain tensor", [&] { ports(model, {.inputs = {"s"}}); }));
}

}  // namespace
}  // namespace mxflow::test
