// mxcc and mxrun as users run them: their flags, their output and their exit statuses.
#include "tests/tools/programs.h"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "mxflow/version.h"

namespace mxflow::tools {
namespace {

using namespace std::string_literals;
using nlohmann::json;
using test::floats;
using test::near;

// y = relu(x + x), in two nodes, for a batch of pairs.
constexpr const char* kNet = R"(
  ir_version: 7
  graph {
    name: "net"
    node { op_type: "Add" name: "twice" input: "x" input: "x" output: "sum" }
    node { op_type: "Relu" name: "clip" input: "sum" output: "y" }
    input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_param: "batch" } dim { dim_value: 2 } } } } }
    output { name: "y" type { tensor_type { elem_type: 1 } } }
  }
  opset_import { version: 13 })";

constexpr const char* kLfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n";

std::string onnx_file(const std::vector<std::string>& more_operators = {}) {
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(onnx_from_text(kNet)));
  for (const std::string& name : more_operators) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type(name);
    node.add_input(model.graph().output(0).name());
    node.add_output(name);
    model.mutable_graph()->mutable_output(0)->set_name(name);
  }
  return model.SerializeAsString();
}

class Programs : public ProgramTest {
 protected:
  Programs() { folder_.write("net.onnx", onnx_file()); }
};

using Mxcc = Programs;

class Mxrun : public Programs {
 protected:
  Mxrun() {
    succeed("mxcc net.onnx");
    save("x.npy", floats({2, 2}, {1, -2, 3, 4}));
  }
};

TEST_F(Programs, HelpVersionAndUsage) {
  for (const std::string tool : {"mxcc", "mxrun"}) {
    EXPECT_PRED2(has, succeed(tool + " --help").out, "Examples:\n  " + tool);
    EXPECT_EQ(succeed(tool + " --version").out, fmt::format("{} {}\n", tool, version()));
    EXPECT_EQ(refuse(tool, "is required", 2).out, "");
    refuse(tool + " a --nonsense", "--nonsense", 2);
    refuse(tool + " --version >/dev/full", "cannot write to standard output");
  }
  for (const std::string flags : {"--frames 0", "--frames 1.5", "--frames", "--warmup -1", "--streams 0",
                                  "--threads 99999", "--resize squash", "--std 0", "--mean 1,,2", "--mean nan",
                                  "--tolerance -1 --expect e", "--tolerance 1", "--trace ''", "--trace --profile"}) {
    refuse("mxrun a.dfp " + flags, flags.substr(0, flags.find(' ')), 2);
  }
}

TEST_F(Programs, AFlagOfOneValueTakesNoSecond) {
  refuse("mxrun a.dfp --model 0 --model 1", "--model: it takes one value, and is given both '0' and '1'", 2);
  for (const char* command :
       {"mxrun a.dfp --frames 1 --frames=2", "mxrun a.dfp --expect a --expect b", "mxrun a.dfp --mean 1 --mean 2",
        "mxcc net.onnx -o a.dfp --output b.dfp", "mxcc net.onnx --passes '' --passes simplify",
        "mxcc net.onnx --weight-bits a.json --weight-bits 8", "mxinspect a.dfp --html a --html b"}) {
    refuse(command, "it takes one value", 2);
  }
  succeed("mxcc net.onnx --target cpu --target cpu");
}

TEST_F(Mxcc, TunesWhatHasFixedSizes) {
  const auto layer = [](const char* shape) {
    return fmt::format(
        "graph (%x: float32{}) {{ %w = constant float32[3,3,8,24] random 1 %y = conv(%x, %w) yield %y }}", shape);
  };
  folder_.write("fixed.mxir", layer("[?0,9,9,8]"));
  EXPECT_GE(report("mxcc fixed.mxir --tune")["models"][0]["tuning"]["speed_up"], 1);
  succeed("mxrun fixed.dfp --input-shape 2,9,9,8");
  EXPECT_EQ(report("mxcc fixed.mxir")["models"][0]["tuning"], nullptr);
  EXPECT_PRED2(has, succeed("mxcc net.onnx --tune").out, "tuning  nothing beat the cost model's choices");
  refuse("mxcc fixed.mxir --tune --target mxa", "tuning is for the CPU");
  folder_.write("open.mxir", layer("[1,?0,9,8]"));
  refuse("mxcc open.mxir --tune", "input 'x' has open sizes");
  folder_.write("divide.mxir", "graph (%x: int32[4]) { %y = binary(%x, %x) {function = divide} yield %y }");
  succeed("mxcc divide.mxir --tune");
  folder_.write("shape.mxir", "graph (%x: float32[6], %s: int64[2]) { %y = reshape(%x, %s) yield %y }");
  refuse("mxcc shape.mxir --tune", "on made-up inputs");
}

TEST_F(Mxcc, WritesBesideTheUserAndSummarises) {
  const Outcome outcome = succeed("mkdir here && cd here && mxcc ../net.onnx");
  EXPECT_TRUE(exists("here/net.dfp"));
  EXPECT_PRED2(has, outcome.out, "input   x: float32[batch,2]");
  EXPECT_PRED2(has, outcome.out, "wrote net.dfp");
  EXPECT_FALSE(has(outcome.out, "\x1b"));
  EXPECT_EQ(outcome.err, "mxcc: 'net' is compiled for the CPU only: it has no convolution or dense layer\n");
  EXPECT_EQ(succeed("mxcc net.onnx --target cpu").err, "");
  EXPECT_PRED2(has, succeed("mxcc net.onnx -v -o 'a b.dfp'").err, "import");
  EXPECT_EQ(read("a b.dfp"), read("here/net.dfp"));
}

TEST_F(Mxcc, Json) {
  const json summary = report("mxcc net.onnx --passes ''");
  const json& model = summary.at("models").at(0);
  EXPECT_EQ(model.at("inputs"), json::parse(R"([{"name": "x", "type": "float32", "shape": ["batch", 2]}])"));
  EXPECT_EQ(model.at("outputs").at(0).at("name"), "y");
  EXPECT_EQ(model.at("source_nodes"), 2);
  EXPECT_EQ(model.at("kernels"), 2);
  EXPECT_EQ(model.at("weight_bytes"), 0);
  EXPECT_TRUE(model.at("gflop").is_null());
  EXPECT_EQ(summary.at("output"), "net.dfp");
  EXPECT_EQ(summary.at("size_bytes"), read("net.dfp").size());
  ASSERT_EQ(summary.at("stages").size(), 2);
  EXPECT_EQ(summary.at("stages").at(1).at("name"), "map");
  EXPECT_GE(summary.at("total_ms"), summary.at("stages").at(0).at("ms"));
}

TEST_F(Mxcc, EmitsTheIrAndRunsChosenPasses) {
  const std::string text = succeed("mxcc --passes= net.onnx --emit-ir").out;
  EXPECT_PRED2(has, text, "binary(%x, %x)");
  EXPECT_FALSE(exists("net.dfp"));
  folder_.write("again.mxir", text);
  EXPECT_EQ(succeed("mxcc again.mxir --passes '' --emit-ir -o again.dfp").out, text);
  EXPECT_TRUE(exists("again.dfp"));
  const json summary = report("mxcc net.onnx --emit-ir --passes 'eliminate_dead_code, eliminate_dead_code'");
  EXPECT_EQ(summary.at("stages").size(), 4);
  EXPECT_EQ(summary.at("ir"), text);
  EXPECT_TRUE(summary.at("output").is_null());
  refuse("mxcc net.onnx --passes polish", "'polish'", 2);
}

TEST_F(Mxcc, NamesTheCauseAndLeavesAnExistingOutputAlone) {
  succeed("mxcc net.onnx && mkdir folder.onnx && cp net.dfp program.onnx");
  const std::string before = read("net.dfp");
  folder_.write("blank.onnx", "");
  folder_.write("half.onnx", onnx_file().substr(0, 50));
  folder_.write("picture.onnx", "\x89PNG\r\n\x1a\n");
  folder_.write("pointer.onnx", kLfsPointer);
  folder_.write("exotic.onnx", onnx_file({"Frobnicate", "Relu", "Wibble"}));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"missing.onnx", "No such file"}, {"folder.onnx", "a folder"},   {"blank.onnx", "empty"},
      {"half.onnx", "cut off"},         {"picture.onnx", "PNG"},       {"program.onnx", "DFP"},
      {"pointer.onnx", "Git LFS"},      {"exotic.onnx", "Frobnicate"}, {"exotic.onnx", "Wibble"}};
  for (const auto& [file, cause] : cases) {
    const Outcome outcome = refuse("mxcc net.onnx " + file + " -o net.dfp", cause);
    EXPECT_PRED2(has, outcome.err, file);
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(read("net.dfp"), before);
  }
  // The limit on file size stands in for a full disk. It would cut the message short too, but for the pipe.
  EXPECT_PRED2(has, shell("(ulimit -f 0; mxcc net.onnx 2>&1) | cat").out, "cannot write 'net.dfp'");
  EXPECT_EQ(read("net.dfp"), before);
  EXPECT_FALSE(has(succeed("ls -A").out, ".tmp"));
}

TEST_F(Mxcc, RefusesABadDestination) {
  refuse("mxcc net.onnx -o ./net.onnx", "would overwrite the input");
  refuse("ln -s net.onnx net.dfp && mxcc net.onnx", "would overwrite the input");
  EXPECT_EQ(read("net.onnx"), onnx_file());
  refuse("mxcc net.onnx -o nowhere/net.dfp", "cannot write 'nowhere/net.dfp'");
  refuse("cp net.onnx a.onnx && mxcc -o *.onnx", "would overwrite an ONNX model");
  EXPECT_EQ(read("a.onnx"), onnx_file());
  refuse("mxcc net.onnx -o --json", "a value is missing before '--json'", 2);
  refuse("mxcc net.onnx out.dfp", "put -o before 'out.dfp'", 2);
}

TEST_F(Mxcc, WritesNothingButTheProgramIntoAPipe) {
  succeed("mxcc net.onnx && mxcc net.onnx -o /dev/stdout | cat >piped.dfp");
  EXPECT_EQ(read("piped.dfp"), read("net.dfp"));
}

TEST_F(Mxcc, ReadsTheIrAsEditorsSaveIt) {
  const std::string plain = "// A comment\ngraph (%x: float32[2]) {\n%y = unary(%x) {beta = 6.0}\nyield %y\n}\n";
  folder_.write("plain.mxir", plain);
  const std::string expected = succeed("mxcc plain.mxir --emit-ir").out;
  std::string returns = plain;
  std::replace(returns.begin(), returns.end(), '\n', '\r');
  for (const std::string& text : {"\xef\xbb\xbf" + plain, returns}) {
    folder_.write("SAVED.MXIR", text);
    EXPECT_EQ(succeed("mxcc SAVED.MXIR --emit-ir").out, expected);
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\xff\xfeg\0r\0"s, "UTF-16"}, {"", "empty"}, {kLfsPointer, "Git LFS"}, {"graph\xc2\xa0(", "not ASCII"}};
  for (const auto& [text, cause] : cases) {
    folder_.write("bad.mxir", text);
    refuse("mxcc bad.mxir", cause);
  }
}

TEST_F(Mxrun, LosesNoFileThatItWasGiven) {
  succeed("mkdir out && cp x.npy out/output_0.npy && cp net.dfp other.dfp");
  refuse("mxrun net.dfp --input out/output_0.npy --output-dir out", "would overwrite the input");
  refuse("mxrun net.dfp --trace net.onnx", "would overwrite an ONNX model");
  refuse("mxrun net.dfp --trace other.dfp", "would overwrite a compiled DFP");
  refuse("cp x.npy array && mxrun net.dfp --trace array", "would overwrite a NumPy array");
  refuse("mxrun net.dfp --output-dir out --trace out/output_0.npy", "cannot end in .npy", 2);
  refuse("mxcc net.onnx -o array", "would overwrite a NumPy array");
  refuse("mxcc net.onnx --emit-ir -o net.mxir", "--emit-ir > net.mxir", 2);
  // The shell would empty the input for whoever took that advice.
  refuse("mxcc net.onnx --emit-ir >net.mxir && mxcc net.mxir --emit-ir -o net.mxir", "would overwrite the input");
  EXPECT_EQ(read("out/output_0.npy"), read("x.npy"));
}

TEST_F(Mxrun, AddsATraceAloneToALog) {
  succeed("echo earlier >log && mxrun net.dfp --trace /dev/stdout >>log");
  EXPECT_TRUE(read("log").starts_with("earlier\n"));
  EXPECT_TRUE(nlohmann::json::accept(read("log").substr(8)));
  refuse("mxrun net.dfp --trace /dev/stdout --json", "cannot share standard output", 2);
}

TEST_F(Mxrun, TakesALineFromAScriptOfWindows) {
  succeed("mxrun net.dfp --frames '1\r' && mxrun net.dfp --trace 't.json\r'");
  EXPECT_TRUE(exists("t.json"));
}

TEST_F(Mxrun, SaysWhenResultsComeFromDoubtfulInputs) {
  EXPECT_PRED2(has, succeed("mxrun net.dfp --output-dir out").err, "random values for 'x'");
  EXPECT_FALSE(has(succeed("mxrun net.dfp --input x.npy --output-dir out").err, "random"));
  refuse("mxrun net.dfp --frame 10", "unexpected '--frame 10'", 2);
}

TEST_F(Mxrun, SaysWhatRunsAndHowFast) {
  const Outcome outcome = succeed("mxrun net.dfp");
  EXPECT_PRED2(has, outcome.err, "no accelerator is in use, so the CPU simulator runs the program");
  EXPECT_PRED2(has, outcome.out, "FPS (100 frames");
  EXPECT_FALSE(has(outcome.out + outcome.err, "\x1b"));
  EXPECT_EQ(succeed("mxrun net.dfp --device cpu").err, "");
  EXPECT_EQ(report("mxrun net.dfp --device reference").at("device"), "reference");
  EXPECT_EQ(report("MXFLOW_ISA=portable mxrun net.dfp").at("device_detail"), "portable");
  refuse("mxrun net.dfp --device abacus", "'abacus'", 2);
  refuse("mxrun net.dfp >/dev/full", "cannot write to standard output");
}

TEST_F(Mxrun, Json) {
  const json result = report("mxrun net.dfp --frames 50 --warmup 0 --threads 2 --streams 2");
  EXPECT_EQ(result.at("device"), "cpu");
  EXPECT_EQ(result.at("frames"), 50);
  EXPECT_EQ(result.at("threads"), 2);
  EXPECT_EQ(result.at("streams"), 2);
  EXPECT_GT(result.at("load_ms"), 0);
  EXPECT_GT(result.at("peak_memory_mb"), 1);
  const json& latency = result.at("latency_ms");
  EXPECT_LE(latency.at("min"), latency.at("median"));
  EXPECT_LE(latency.at("median"), latency.at("p99"));
  EXPECT_LE(latency.at("p99"), latency.at("max"));
  // Little's law: no more frames are in flight than there are streams.
  const double in_flight = result.at("fps").get<double>() * latency.at("mean").get<double>() / 1e3;
  EXPECT_GT(in_flight, 0);
  EXPECT_LE(in_flight, 2.000001);
}

TEST_F(Mxrun, WritesOutputsAndRemovesNothing) {
  for (const std::string flags : {"--frames 1 --warmup 0", "--streams 3 --frames 2", "--device reference"}) {
    succeed("rm -rf a && mxrun net.dfp --input x=x.npy --output-dir a/b " + flags);
    EXPECT_TRUE(near(load("a/b/output_0.npy"), floats({2, 2}, {2, 0, 6, 8}))) << flags;
  }
  const std::string first = read("a/b/output_0.npy");
  succeed("cp x.npy a/b/output_12.npy && touch a/b/output_notes.npy");
  refuse("mxrun net.dfp --input-shape 5x2 --output-dir a/b", "has 1 output, so 'a/b/output_12.npy' is another's");
  EXPECT_EQ(read("a/b/output_0.npy"), first);
  EXPECT_EQ(read("a/b/output_12.npy"), read("x.npy"));
  succeed("mv a/b/output_12.npy a && mxrun net.dfp --input-shape 5x2 --output-dir a/b");
  EXPECT_EQ(succeed("ls -A a/b").out, "output_0.npy\noutput_notes.npy\n");
  EXPECT_EQ(load("a/b/output_0.npy").shape(), (dfp::Ints{5, 2}));
}

TEST_F(Mxrun, Expect) {
  const std::string command = "mxrun net.dfp --input x.npy --expect want";
  succeed("mxrun net.dfp --input x.npy --output-dir want");
  EXPECT_PRED2(has, succeed(command).out, "ok, error 0.00e+00");
  refuse(command + " --output-dir want/.", "would overwrite", 2);
  save("want/output_0.npy", floats({2, 2}, {2, 0, 6, 10}));
  EXPECT_PRED2(has, refuse(command, "output_0.npy: error 2.00e-01").out, "FAILED");
  EXPECT_EQ(json::parse(refuse(command + " --json", "tolerance").out).at("expect").at("passed"), false);
  EXPECT_EQ(report(command + " --tolerance 0.25").at("expect").at("outputs").at(0).at("error"), 0.2);
  succeed("mv want/output_0.npy want/output_1.npy");
  refuse(command, "output_0.npy: the file is missing; output_1.npy: the model has no such output");
}

TEST_F(Mxrun, FailsBeforeALongRun) {
  const std::string command = "mkdir -p bare && timeout 60 mxrun net.dfp --frames 1000000000000 ";
  refuse(command + "--expect nowhere", "'nowhere': No such file");
  refuse(command + "--expect bare", "holds no output_0.npy");
  refuse(command + "--output-dir x.npy/out", "cannot create the folder");
  refuse(command + "--trace nowhere/trace.json", "cannot write");
  refuse(command + "--trace net.dfp", "would overwrite");
}

TEST_F(Mxrun, NamesWhatIsWrongWithAProgramOrAnInput) {
  folder_.write("blank", "");
  folder_.write("pointer", kLfsPointer);
  folder_.write("half.dfp", read("net.dfp").substr(0, read("net.dfp").size() / 2));
  folder_.write("half.npy", read("x.npy").substr(0, 130));
  save("ints.npy", test::ints({1, 2}, {1, 2}));
  save("three.npy", floats({3}, {1, 2, 3}));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"missing.dfp", "No such file"},
      {"blank", "empty"},
      {"half.dfp", "cut off"},
      {"net.onnx", "an ONNX model"},
      {"pointer", "Git LFS"},
      {"net.dfp --input x=missing.npy", "No such file"},
      {"net.dfp --input blank", "empty"},
      {"net.dfp --input half.npy", "cut off"},
      {"net.dfp --input net.onnx", "an ONNX model"},
      {"net.dfp --input pointer", "Git LFS"},
      {"net.dfp --input image=x.npy", "no input named 'image'; its input is 'x'"},
      {"net.dfp --input ints.npy", "holds int64, and the model takes float32"},
      {"net.dfp --input three.npy", "takes float32[batch,2], but got float32[3]"},
      {"net.dfp --input-shape 1,3", "does not fit"}};
  for (const auto& [arguments, cause] : cases) EXPECT_EQ(refuse("mxrun " + arguments, cause).out, "");
}

TEST_F(Mxrun, Pictures) {
  // A BMP of 2x1 pixels: (red 30, green 20, blue 10) and (60, 50, 40).
  folder_.write("photo.npy", "BM\x3e\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\2\0\0\0\1\0\0\0\1\0\x18\0"s +
                                 std::string(24, '\0') + "\x0a\x14\x1e\x28\x32\x3c\0\0"s);
  compile_identity("see", "float32[1,3,2,2]");
  succeed("mxrun see.dfp --input photo.npy --bgr --mean -6,4,14 --std 2 --resize letterbox --output-dir out");
  EXPECT_TRUE(near(load("out/output_0.npy"), floats({1, 3, 2, 2}, {8, 23, 60, 60, 8, 23, 55, 55, 8, 23, 50, 50})));
  EXPECT_PRED2(has, succeed("mxrun see.dfp --bgr").err, "no effect");
}

TEST_F(Mxrun, Bfloat16GoesThroughFloat32) {
  compile_identity("brain", "bfloat16[2,2]");
  EXPECT_PRED2(has, succeed("mxrun brain.dfp --input x.npy --output-dir out").err, "its file holds float32");
  EXPECT_TRUE(near(load("out/output_0.npy"), load("x.npy")));
  succeed("mxrun brain.dfp --input x.npy --expect out");
}

TEST_F(Mxrun, EachModelIsCompiledWithItsOwnFlags) {
  folder_.write("twin.onnx", onnx_file());
  const json cut = report(
      "mxcc net.onnx twin.onnx --outputs y --for twin --outputs sum --input-shape=5,2 -o both.dfp "
      "--for 0 --input-shape 3,2")["models"];
  EXPECT_EQ(cut[0]["inputs"][0]["shape"], json({3, 2}));
  EXPECT_EQ(cut[0]["outputs"].size(), 1);
  EXPECT_EQ(cut[1]["inputs"][0]["shape"], json({5, 2}));
  EXPECT_EQ(cut[1]["outputs"][1]["name"], "sum");
  EXPECT_TRUE(exists("both.dfp"));

  const std::string pool =
      "(%x: float32[1,4,4,3]) { %w = constant float32[48,6] random 1\n"
      "%f = flatten(%x)\n %y = matmul(%f, %w)\n yield %y }";
  for (const char* name : {"a", "b", "c"}) folder_.write(name + ".mxir"s, fmt::format("graph \"{}\" {}", name, pool));
  const json three =
      report("mxcc a.mxir b.mxir c.mxir --for=b.mxir --task classify --top 2 --std 9 --for c --bgr --mean 7")["models"];
  EXPECT_TRUE(three[0]["task"].is_null() && three[0]["preprocessing"].is_null());
  EXPECT_EQ(three[1]["task"]["top"], 2);
  EXPECT_EQ(three[1]["inputs"][0]["name"], "picture");
  EXPECT_TRUE(three[2]["task"].is_null());
  EXPECT_EQ(three[2]["preprocessing"]["bgr"], true);
  EXPECT_EQ(report("mxrun a.dfp --device sim --frames 2")["models"].size(), 3);

  refuse("mxcc a.mxir net.onnx --for net --mean 7", "are for pictures");
  refuse("mxcc a.mxir b.mxir --mean 1 --for b --mean 7", "for 'b.mxir': --mean: it takes one value", 2);
  refuse("mxcc a.mxir b.mxir --for d --bgr", "'d' names none of a.mxir, b.mxir", 2);
  refuse("mxcc a.mxir ./a.mxir --for a --bgr", "more than one", 2);
  refuse("mxcc a.mxir b.mxir --for b --chips 2", "no flag for one model", 2);
}

TEST_F(Mxrun, ChoosesAModel) {
  compile_identity("other", "int32[3]");
  EXPECT_EQ(report("mxcc net.onnx other.mxir -o both.dfp").at("models").size(), 2);
  EXPECT_PRED2(has, succeed("mxrun both.dfp").err, "--model");
  EXPECT_EQ(report("mxrun both.dfp --model 1").at("model"), "other");
  EXPECT_EQ(report("mxrun both.dfp --model other").at("model"), "other");
  refuse("mxrun both.dfp --model 2", "1 'other'");
}

TEST_F(Mxrun, ProfileAndTrace) {
  EXPECT_PRED2(has, succeed("mxrun net.dfp --profile").out, "GFLOP/s");
  const json profile = report("mxrun net.dfp --profile --trace t.json --streams 2 --frames 9").at("profile");
  const json& layers = profile.at("layers");
  EXPECT_EQ(layers.at(0).at("name"), "twice");
  EXPECT_EQ(layers.at(0).at("output_shape"), json({1, 2}));
  EXPECT_EQ(profile.at("total").at("layers"), layers.size());

  const json events = json::parse(read("t.json")).at("traceEvents");
  std::set<std::string> tracks;
  std::set<int> frames;
  size_t layer_events = 0;
  for (const json& event : events) {
    if (event.at("name") == "thread_name") tracks.insert(event.at("args").at("name").get<std::string>());
    if (event.at("ph") != "X") continue;
    EXPECT_GE(event.at("ts"), 0);
    EXPECT_GE(event.at("dur"), 0);
    if (event.at("cat") == "frame") frames.insert(event.at("args").at("frame").get<int>());
    if (event.at("cat") == "layer") ++layer_events;
  }
  EXPECT_EQ(tracks, (std::set<std::string>{"stream 0", "stream 1"}));
  EXPECT_EQ(frames.size(), 9);
  EXPECT_EQ(layer_events, 9 * layers.size());
  EXPECT_PRED2(has, succeed("mxrun net.dfp --trace /dev/null --frames 100001").err, "at most 200000 events");
}

TEST_F(Programs, NamesCannotBreakJsonOrSteerATerminal) {
  std::string model = onnx_file();
  model.replace(model.find("twice"), 5, "\xff\x1b[2J");
  model.replace(model.find("batch"), 5, "\xff\x1b[2J");
  folder_.write("odd.onnx", model);
  EXPECT_EQ(report("mxcc odd.onnx").at("models").at(0).at("inputs").at(0).at("shape").at(0), "\uFFFD\x1b[2J");
  EXPECT_EQ(report("mxrun odd.dfp --profile --trace t.json").at("profile").at("layers").at(0).at("name"),
            "\uFFFD\x1b[2J");
  EXPECT_TRUE(json::accept(read("t.json")));
  const std::string text = succeed("mxcc odd.onnx && mxrun odd.dfp --profile").out;
  EXPECT_PRED2(has, text, "\\x1b[2J");
  EXPECT_FALSE(has(text, "\x1b"));
}

TEST_F(Programs, TheQuickStartsModelIsAHealthyMobileNet) {
  const json model = report("make-mobilenet m.onnx && mxcc m.onnx").at("models").at(0);
  EXPECT_NEAR(model.at("gflop").get<double>(), 1.14, 0.04);
  EXPECT_NEAR(model.at("weight_bytes").get<double>(), 4 * 4.23e6, 2e5);
  save("dark.npy", floats({1, 3, 224, 224}, std::vector<double>(size_t{3} * 224 * 224)));
  succeed("mxrun m.dfp --frames 1 --warmup 0 --output-dir out");
  const Tensor probabilities = load("out/output_0.npy");
  ASSERT_EQ(probabilities.shape(), (dfp::Ints{1, 1000}));
  for (const float probability : probabilities.elements<float>()) {
    ASSERT_GT(probability, 1e-12);
    ASSERT_LT(probability, 0.5);
  }
  // The picture still shows after all the layers.
  refuse("mxrun m.dfp --frames 1 --warmup 0 --input dark.npy --expect out --tolerance 0.01", "past the tolerance");
}

}  // namespace
}  // namespace mxflow::tools
