// mxcc's --inputs, --outputs and --input-shape.
#include "tests/tools/programs.h"

namespace mxflow::tools {
namespace {

using nlohmann::json;
using test::floats;
using test::near;

// y = -(relu(x + x) * gain), with awkward names between the nodes.
constexpr const char* kNetToCut = R"(
  ir_version: 7
  graph {
    node { op_type: "Add" input: "x=1:0" input: "x=1:0" output: "/sum, é" }
    node { op_type: "Relu" input: "/sum, é" output: "-clip\\ " }
    node { op_type: "Mul" input: "-clip\\ " input: "gain" output: "scaled" }
    node { op_type: "Neg" input: "scaled" output: "y" }
    input { name: "x=1:0" type { tensor_type { elem_type: 1 shape { dim { dim_param: "n" } dim { dim_value: 2 } } } } }
    input { name: "gain" type { tensor_type { elem_type: 1 } } }
    output { name: "y" type { tensor_type { elem_type: 1 } } }
  }
  opset_import { version: 13 })";

class Cutting : public ProgramTest {
 protected:
  Cutting() {
    folder_.write("net.onnx", onnx_from_text(kNetToCut));
    save("x.npy", floats({1, 2}, {-1, 3}));
    save("gain.npy", floats({}, {10}));
  }

  // The `key` of each input or output.
  json ports(const std::string& flags, const std::string& side, const std::string& key) const {
    const json summary = report("mxcc net.onnx " + flags);
    json values = json::array();
    for (const json& port : summary.at("models").at(0).at(side)) values.push_back(port.at(key));
    return values;
  }
};

TEST_F(Cutting, Outputs) {
  EXPECT_EQ(ports(R"(--outputs 'y, \-clip\\\ ' --outputs '/sum\, é')", "outputs", "name"),
            json({"y", "-clip\\ ", "/sum, é"}));
  succeed("mxrun net.dfp --input x=1:0=x.npy --input gain=gain.npy --output-dir out");
  EXPECT_TRUE(near(load("out/output_0.npy"), floats({1, 2}, {0, -60})));
  EXPECT_TRUE(near(load("out/output_1.npy"), floats({1, 2}, {0, 6})));
  EXPECT_TRUE(near(load("out/output_2.npy"), floats({1, 2}, {-2, 6})));
}

TEST_F(Cutting, BothEnds) {
  EXPECT_EQ(ports(R"(--inputs '/sum\, é' --outputs '\-clip\\\ ' --input-shape '/sum, é=1x2')", "inputs", "shape"),
            json::parse("[[1, 2]]"));
  succeed("mxrun net.dfp --input '/sum, é=x.npy' --output-dir out");
  EXPECT_TRUE(near(load("out/output_0.npy"), floats({1, 2}, {0, 3})));
}

TEST_F(Cutting, ShapesArePinnedReplacedAndOpened) {
  EXPECT_EQ(ports("--input-shape x=1:0=4x5 --input-shape gain=", "inputs", "shape"), json::parse("[[4, 5], []]"));
  refuse("mxrun net.dfp --input x=1:0=x.npy", "takes float32[4,5]");
  succeed("mxcc net.onnx --input-shape 'x=1:0=1,?' --input-shape gain=");
  save("wide.npy", floats({1, 3}, {1, 2, 3}));
  succeed("mxrun net.dfp --input x=1:0=wide.npy --input gain=gain.npy --output-dir out");
  EXPECT_TRUE(near(load("out/output_0.npy"), floats({1, 3}, {-20, -40, -60})));
}

TEST_F(Cutting, TheNameMayBeLeftOutForASingleInput) {
  folder_.write("one.onnx", onnx_from_text(R"(
    ir_version: 7
    graph {
      node { op_type: "Neg" input: "x" output: "y" }
      input { name: "x" type { tensor_type { elem_type: 1 } } }
      output { name: "y" type { tensor_type { elem_type: 1 } } }
    }
    opset_import { version: 13 })"));
  EXPECT_PRED2(has, succeed("mxcc one.onnx --input-shape 3x4").out, "y: float32[3,4]");
  EXPECT_PRED2(has, succeed("mxcc one.onnx --input-shape ''").out, "y: float32[]");
  refuse("mxcc net.onnx --input-shape 3x4", "'gain'");
}

TEST_F(Cutting, AnUnknownNameIsBadInput) {
  for (const std::string flag : {"--inputs nowhere", "--outputs nowhere", "--input-shape nowhere=1"}) {
    refuse("mxcc net.onnx " + flag, "'nowhere'");
  }
  EXPECT_FALSE(exists("net.dfp"));
}

}  // namespace
}  // namespace mxflow::tools
