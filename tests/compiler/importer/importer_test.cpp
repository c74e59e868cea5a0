// Files, opsets, tensors and the graph's structure, as exporters write them and as they go wrong.
#include <filesystem>
#include <random>

#include "compiler/importer/operator_table.h"
#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {
namespace {

using ::testing::AssertionResult;

// The size of the opset import that ends a model's bytes.
constexpr size_t kOpsetBytes = 4;

OnnxModel relu(int64_t opset = 13) { return OnnxModel(opset).input("x", "[2]").node("y = Relu(x)").output("y"); }

// A model whose output is an initializer with these fields.
OnnxModel stored(const std::string& fields) {
  return OnnxModel().graph("initializer { name: 'w' " + fields + " }").output("w");
}

OnnxModel sparse(const std::string& dims, const std::string& indices) {
  return OnnxModel().output("w").graph(
      fmt::format("sparse_initializer {{ dims: {} values {{ name: 'w' data_type: 1 dims: 2 float_data: [5,6] }} "
                  "indices {{ data_type: 7 {} }} }}",
                  dims, indices));
}

AssertionResult is_invalid(const OnnxModel& model, const std::string& text) {
  return fails_as(ErrorKind::kInvalid, text, [&] { model.import(); });
}

AssertionResult is_unsupported(const OnnxModel& model, const std::string& text) {
  return fails_as(ErrorKind::kUnsupported, text, [&] { model.import(); });
}

TEST(ImportFile, NamesTheGraphAndItsNodes) {
  const TemporaryFolder folder;
  const OnnxModel model = relu().node("z = Exp(y)", "name: 'last'").output("z");
  const importer::Imported imported = importer::import_file(folder.write("tiny.onnx", model.bytes()));
  EXPECT_EQ(imported.graph->name, "tiny");
  EXPECT_EQ(imported.source_nodes, 2);
  EXPECT_EQ(imported.graph->input_names, Texts{"x"});
  EXPECT_EQ(imported.graph->output_names, (Texts{"y", "z"}));
  EXPECT_EQ(imported.graph->body().nodes().front().describe(), "Relu node 'y'");
  EXPECT_EQ(imported.graph->body().nodes().back().describe(), "Exp node 'last'");
}

TEST(ImportFile, SaysWhatAWrongFileIs) {
  using namespace std::string_literals;
  const TemporaryFolder folder;
  const std::string whole = relu().bytes();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "not an ONNX model: the file is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "not an ONNX model: the file is a Git LFS pointer"},
      {"\x89PNG\r\n\x1a\n", "not an ONNX model: the file is a PNG picture"},
      {"\0\0\0\0\0\0\0\0MXDF"s, "not an ONNX model: the file is a compiled DFP"},
      {"hi", "not an ONNX model: the file is a text file"},  // Valid protobuf, by luck.
      {"\xff\x01\x02", "not an ONNX model: the file is of an unknown kind"},
      {whole.substr(0, whole.size() / 2), "the model is cut off or damaged"},
      {whole.substr(0, 2), "there is no graph: the file is cut off"},
      {whole.substr(0, whole.size() - kOpsetBytes), "the model imports no opset: the file is cut off"},
  };
  for (const auto& [contents, message] : cases) {
    const std::string path = folder.write("bad.onnx", contents);
    EXPECT_TRUE(
        fails_as(ErrorKind::kInvalid, fmt::format("{}: {}", path, message), [&] { importer::import_file(path); }));
  }
  EXPECT_TRUE(fails_with("absent.onnx", [&] { importer::import_file(folder.path("absent.onnx")); }));
  EXPECT_TRUE(fails_with("folder", [&] { importer::import_file(folder.path()); }));
}

TEST(ImportFile, RefusesMoreThanProtobufHolds) {
  const TemporaryFolder folder;
  const std::string path = folder.write("huge.onnx", relu().bytes());
  std::filesystem::resize_file(path, uint64_t{1} << 31);  // A hole, which takes no disk space.
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "larger than the 2 GiB", [&] { importer::import_file(path); }));
}

TEST(ImportFile, NoticesACutBetweenOpsets) {
  const std::string whole = relu().bytes();
  const std::string other_opset = "\x42\x05\x0a\x01z\x10\x01";  // opset_import { domain: "z" version: 1 }
  const std::string bytes = whole.substr(0, whole.size() - kOpsetBytes) + other_opset;
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "no opset of the standard", [&] { importer::import_bytes(bytes, "m"); }));
}

TEST(ImportFile, NoticesACutAnywhere) {
  const std::string whole = relu().constant("w", "[2] 1 2").bytes();
  for (size_t size = 2; size < whole.size(); ++size) {
    EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "cut off", [&] { importer::import_bytes(whole.substr(0, size), "m"); }));
  }
}

TEST(ImportFile, DamageGivesAGraphOrAnError) {
  OnnxModel model;
  model.input("x", "[n,1,4]").constant("w", "[2,1,2] 1 2 3 4").constant("s", "int64[2] 0 -1").constant("p", "[2] 1 2");
  model.node("a = Conv(x, w) pads=[1,1] group=1").node("b = BatchNormalization(a, p, p, p, p)");
  model.node("c = MaxPool(b) kernel_shape=[2]").node("d = Reshape(c, s)").node("y, z = Split(d) axis=1").output("y");
  const std::string whole = model.bytes();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      EXPECT_FALSE(importer::import_bytes(bytes, "m").graph->output_names.empty());
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::kInternal) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 2000);
}

TEST(ImportOpsets, AcceptsARangeAndNamesIt) {
  for (int64_t opset = importer::kOldestOpset; opset <= importer::kNewestOpset; ++opset) {
    EXPECT_TRUE(near(relu(opset).run({"[2] -1 1"}), tensors({"[2] 0 1"})));
  }
  EXPECT_TRUE(is_unsupported(relu(0), "model: opset 0 is not supported; export or convert the model to one from 1 to"));
  EXPECT_TRUE(is_unsupported(relu(importer::kNewestOpset + 1), "is not supported"));
}

TEST(ImportOpsets, KnowsBothNamesOfTheStandardDomain) {
  OnnxModel model(1);
  model.model("opset_import { domain: 'ai.onnx' version: 13 } opset_import { domain: 'com.example' version: 99 }");
  model.input("x", "[2]").node("a = ai.onnx.Relu(x)").node("y = Add(a, a)").output("y");
  EXPECT_TRUE(near(model.run({"[2] -1 1"}), tensors({"[2] 0 2"})));
}

TEST(ImportOpsets, ListsAllUnsupportedOperatorsAtOnce) {
  OnnxModel model = relu().node("a = Zap(y)", "name: 'first'").node("b = com.example.Relu(a)");
  model
      .node("c = com.example.Twice(b)", R"(attribute { name: 'body' type: GRAPH g {
      node { op_type: 'Zap' output: 'd' } node { op_type: 'Inner' domain: 'ai.onnx' input: 'd' output: 'e' }
      output { name: 'e' } } })")
      .output("c");
  EXPECT_TRUE(is_unsupported(model,
                             "model: unsupported operators: Inner (node 'e'), Zap (2 nodes, such as 'first'), "
                             "com.example.Relu (node 'b'), com.example.Twice (node 'c')"));
}

TEST(ImportTensors, ReadsEveryTypedField) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"data_type: 1 dims: [1,2] float_data: [1.5,2]", "[1,2] 1.5 2"},
      {"data_type: 1 dims: 0", "[0]"},
      {"data_type: 2 int32_data: 255", "uint8[] 255"},
      {"data_type: 3 dims: 2 int32_data: [-128,1]", "int8[2] -128 1"},
      {"data_type: 4 int32_data: 65535", "uint16[] 65535"},
      {"data_type: 5 int32_data: -300", "int16[] -300"},
      {"data_type: 6 int32_data: -70000", "int32[] -70000"},
      {"data_type: 7 int64_data: -9007199254740993", "int64[] -9007199254740993"},
      {"data_type: 9 dims: 2 int32_data: [0,256]", "bool[2] 0 1"},
      {"data_type: 9 dims: 2 raw_data: '\\000\\007'", "bool[2] 0 1"},
      {"data_type: 10 int32_data: 0xbe00", "float16[] -1.5"},
      {"data_type: 11 double_data: 1e300", "float64[] 1e300"},
      {"data_type: 12 dims: 2 uint64_data: [4294967295,1]", "uint32[2] 4294967295 1"},
      {"data_type: 13 uint64_data: 9007199254740993", "uint64[] 9007199254740993"},
      {"data_type: 16 int32_data: 0x3fc0", "bfloat16[] 1.5"},
  };
  for (const auto& [fields, tensor] : cases) EXPECT_TRUE(near(stored(fields).run(), tensors({tensor}), 0)) << fields;
}

TEST(ImportTensors, ChecksSizesBeforeAllocating) {
  EXPECT_TRUE(is_invalid(stored("data_type: 1 dims: 1000000000000 raw_data: 'abcd'"),
                         "model: initializer 'w': float32[1000000000000] takes 4000000000000 bytes, but there are 4"));
  EXPECT_TRUE(is_invalid(stored("data_type: 1 dims: 1000000000000"), "1000000000000 elements, but there are 0"));
  EXPECT_TRUE(is_invalid(stored("data_type: 1 float_data: [1,2]"), "takes 1 elements, but there are 2"));
  EXPECT_TRUE(is_invalid(stored("data_type: 7 int32_data: 1"), "takes 1 elements, but there are 0"));
  EXPECT_TRUE(is_invalid(stored("data_type: 1 dims: -1"), "negative"));
  EXPECT_TRUE(fails_with("large", [] { stored("data_type: 1 dims: [4294967296,4294967296]").import(); }));
  EXPECT_TRUE(is_invalid(stored("float_data: 1"), "the element type is undefined"));
}

TEST(ImportTensors, RefusesWhatItCannotHold) {
  EXPECT_TRUE(
      is_invalid(stored("data_type: 8 dims: 2 string_data: 'a'"), "string[2] takes 2 strings, but there are 1"));
  EXPECT_TRUE(is_unsupported(stored("data_type: 14"), "element type complex64"));
  EXPECT_TRUE(is_unsupported(stored("data_type: 99"), "element type 99"));
  EXPECT_TRUE(is_unsupported(stored("data_type: 1 segment { begin: 0 end: 1 }"), "segments"));
  EXPECT_TRUE(
      is_unsupported(relu().node("n = Cast(y) to=17").node("z = Abs(n)").output("z"), "element type float8e4m3fn"));
  EXPECT_TRUE(is_unsupported(relu().node("s = Constant() value_string=a").node("z = Add(s, s)").output("z"),
                             "element type string"));
  EXPECT_TRUE(is_unsupported(relu().graph("input { name: 's' type { sequence_type { elem_type { map_type {} } } } }"),
                             "'s': is a map in another value"));
  EXPECT_TRUE(
      is_unsupported(relu().graph("input { name: 's' type { sequence_type { elem_type { sequence_type {} } } } }"),
                     "'s': is a sequence in a sequence"));
}

TEST(ImportTensors, MakesSparseInitializersDense) {
  const Tensors dense = tensors({"[2,2] 0 5 6 0"});
  EXPECT_TRUE(near(sparse("[2,2]", "dims: 2 int64_data: [1,2]").run(), dense));
  EXPECT_TRUE(near(sparse("[2,2]", "dims: [2,2] int64_data: [0,1,1,0]").run(), dense));
  EXPECT_TRUE(is_invalid(sparse("[2,2]", "dims: 2 int64_data: [1,4]"), "sparse index 4 is out of range"));
  EXPECT_TRUE(is_invalid(sparse("[2,2]", "dims: [2,2] int64_data: [0,0,0,2]"), "sparse index 2 is out of range"));
  EXPECT_TRUE(is_invalid(sparse("[2,2]", "dims: 2 int64_data: [1,1]"), "without repeats"));
  EXPECT_TRUE(is_invalid(sparse("[2,2]", "dims: 1 int64_data: 1"), "do not fit 2 values"));
  EXPECT_TRUE(is_unsupported(sparse("1000000000000", "dims: 2 int64_data: [1,2]"), "over 2 GiB"));
}

TEST(ImportGraph, InitializersListedAsInputsAreConstants) {
  OnnxModel model;
  model.input("w", "[2]").input("x", "[2]").constant("w", "[2] 3 4").node("y = Mul(x, w)").output("y");
  EXPECT_EQ(model.import().graph->input_names, Texts{"x"});
  EXPECT_TRUE(near(model.run({"[2] 1 2"}), tensors({"[2] 3 8"})));
}

TEST(ImportGraph, EveryOpenDimensionHasItsOwnSymbol) {
  const OnnxModel model = OnnxModel().input("x", "[n,n,-1,?,0,3]").input("z", "[*]").output("x");
  const importer::Imported imported = model.import();
  EXPECT_EQ(to_string(imported.graph->body().arguments()[0]->type()), "float32[?0,?1,?2,?3,0,3]");
  EXPECT_EQ(to_string(imported.graph->body().arguments()[1]->type()), "float32[*]");
  EXPECT_EQ(imported.graph->symbols, (Texts{"n", "n", "", ""}));
  EXPECT_TRUE(near(model.run({"[1,2,3,4,0,3]", "[] 1"}), tensors({"[1,2,3,4,0,3]"})));
}

TEST(ImportGraph, IgnoresDeclaredShapes) {
  const std::string stale = "{ name: 'y' type { tensor_type { elem_type: 1 shape { dim { dim_value: 7 } } } } }";
  const OnnxModel model =
      OnnxModel().input("x", "[2]").node("y = Relu(x)").graph("value_info" + stale + "output" + stale);
  EXPECT_TRUE(near(model.run({"[2] -1 1"}), tensors({"[2] 0 1"})));
}

TEST(ImportGraph, OutputsMayBeInputsConstantsOrRepeated) {
  const OnnxModel model = relu().constant("w", "[] 5").output("x").output("w").output("y");
  EXPECT_TRUE(near(model.run({"[2] -1 1"}), tensors({"[2] 0 1", "[2] -1 1", "[] 5", "[2] 0 1"})));
}

TEST(ImportGraph, SortsNodes) {
  OnnxModel model;
  model.input("x", "[1]").node("y = Sub(b, a)").node("b = Mul(a, a)").node("a = Add(x, x)").output("y");
  EXPECT_TRUE(near(model.run({"[1] 2"}), tensors({"[1] 12"})));
}

TEST(ImportGraph, SortsALongChainWrittenBackwards) {
  constexpr int kLength = 100000;
  OnnxModel model;
  for (int index = 0; index < kLength; ++index) {
    model.graph(fmt::format("node {{ op_type: 'Relu' output: '{}' input: '{}' }}", index, index + 1));
  }
  EXPECT_EQ(model.input(std::to_string(kLength), "[1]").output("0").import().graph->node_count(), kLength);
}

TEST(ImportGraph, RejectsBrokenConnections) {
  EXPECT_TRUE(
      is_invalid(relu().node("a = Exp(b)").node("b = Exp(a)").output("a"), "Exp node 'b': the graph has a cycle"));
  EXPECT_TRUE(is_invalid(relu().node("a = Exp(a)").output("a"), "a cycle through tensor 'a'"));
  EXPECT_TRUE(is_invalid(relu().node("a = Exp(b)").output("a"), "Exp node 'a': tensor 'b' is not defined"));
  EXPECT_TRUE(is_invalid(relu().output("b"), "output 'b': tensor 'b' is not defined"));
  EXPECT_TRUE(is_invalid(relu().node("y = Exp(x)"), "tensor 'y' is defined twice"));
  EXPECT_TRUE(is_invalid(relu().input("x", "[2]"), "tensor 'x' is defined twice"));
  EXPECT_TRUE(is_invalid(relu().constant("y", "[] 1"), "tensor 'y' is defined twice"));
  EXPECT_TRUE(
      is_invalid(relu().constant("w", "[] 1").constant("w", "[] 1").output("w"), "tensor 'w' is defined twice"));
  EXPECT_TRUE(is_invalid(relu().input("", "[2]"), "has no name"));
  EXPECT_TRUE(is_invalid(OnnxModel().input("x", "[2]"), "the graph has no outputs"));
}

TEST(ImportGraph, RejectsAttributesOfOtherKinds) {
  const auto with_axis = [](const std::string& fields) {
    return relu().node("z = Softmax(y)", "attribute { name: 'axis' " + fields + " }").output("z");
  };
  EXPECT_TRUE(is_invalid(with_axis("type: GRAPHS"), "attribute 'axis' must be an integer, not GRAPHS"));
  EXPECT_TRUE(is_invalid(with_axis("type: INT ref_attr_name: 'a'"), "refers to an attribute of a function"));
  EXPECT_TRUE(is_invalid(relu()
                             .constant("s", "int64[1] 1")
                             .node("z = ConstantOfShape(s)", R"(attribute {
      name: 'value' type: TENSOR t { data_type: 1 dims: 0 } })")
                             .output("z"),
                         "the value must be one element"));
}

}  // namespace
}  // namespace mxflow::test
