// make-mobilenet: writes MobileNet v1 with seeded weights as an ONNX model, so that the quick start needs no download.
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <random>

#include "dfp-format/base/file.h"
#include "dfp-format/core/tensor_type.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"

namespace mxflow::tools {
namespace {

using dfp::Ints;

constexpr int64_t kPictureSize = 224;
constexpr int64_t kClasses = 1000;

// A depthwise 3x3 convolution with this stride, then a 1x1 convolution to these channels.
struct Block {
  int64_t stride;
  int64_t channels;
};
// clang-format off
constexpr std::array<Block, 13> kBlocks{{
    {1, 64}, {2, 128}, {1, 128}, {2, 256}, {1, 256}, {2, 512}, {1, 512}, {1, 512}, {1, 512}, {1, 512}, {1, 512},
    {2, 1024}, {1, 1024}}};
// clang-format on

void set_attribute(onnx::NodeProto& node, const char* name, int64_t value) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

void set_attribute(onnx::NodeProto& node, const char* name, const Ints& values) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INTS);
  for (const int64_t value : values) attribute.add_ints(value);
}

void declare(onnx::ValueInfoProto& port, const std::string& name, const Ints& shape) {
  port.set_name(name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const int64_t size : shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

// Builds a chain in which each node reads the one before it.
class Network {
 public:
  explicit Network(onnx::GraphProto& graph) : graph_(graph) {}

  void build() {
    graph_.set_name("mobilenet_v1");
    declare(*graph_.add_input(), last_, {1, channels_, kPictureSize, kPictureSize});
    weights("zero", {}, 0, 0);
    weights("six", {}, 6, 0);
    convolution("stem", 32, 3, 2, 1);
    for (size_t index = 0; index < kBlocks.size(); ++index) {
      const std::string name = fmt::format("block{}", index + 1);
      convolution(name + "/depthwise", channels_, 3, kBlocks[index].stride, channels_);
      convolution(name + "/pointwise", kBlocks[index].channels, 1, 1, 1);
    }
    append("GlobalAveragePool", "pool");
    append("Flatten", "features");
    append("Gemm", "logits",
           {weights("logits.weight", {channels_, kClasses}, 0, spread_for(channels_)),
            weights("logits.bias", {kClasses}, 0, 0.1)});
    append("Softmax", "probabilities");
    declare(*graph_.add_output(), last_, {1, kClasses});
  }

 private:
  // Weights of variance 2 / fan-in keep the size of activations steady through layers that end in a ReLU.
  static double spread_for(int64_t fan_in) { return std::sqrt(6.0 / static_cast<double>(fan_in)); }

  // Adds an initializer that is uniform within `spread` of `centre`, and returns its name.
  std::string weights(const std::string& name, const Ints& shape, double centre, double spread) {
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    for (const int64_t size : shape) tensor.add_dims(size);
    // The standard fixes the engine's numbers but not a distribution's, and the file should be the same everywhere.
    for (int64_t left = dfp::element_count(shape); left > 0; --left) {
      tensor.add_float_data(static_cast<float>(centre + spread * (static_cast<double>(random_()) * 0x1p-31 - 1)));
    }
    return name;
  }

  onnx::NodeProto& append(const char* op, const std::string& name, const std::vector<std::string>& constants = {}) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(op);
    node.set_name(name);
    node.add_input(last_);
    for (const std::string& constant : constants) node.add_input(constant);
    node.add_output(name);
    last_ = name;
    return node;
  }

  // With its batch normalisation and ReLU6.
  void convolution(const std::string& name, int64_t channels, int64_t size, int64_t stride, int64_t groups) {
    const int64_t depth = channels_ / groups;
    onnx::NodeProto& node = append(
        "Conv", name, {weights(name + ".weight", {channels, depth, size, size}, 0, spread_for(depth * size * size))});
    set_attribute(node, "kernel_shape", Ints(2, size));
    set_attribute(node, "strides", Ints(2, stride));
    set_attribute(node, "pads", Ints(4, size / 2));
    set_attribute(node, "group", groups);
    append("BatchNormalization", name + "/norm",
           {weights(name + ".scale", {channels}, 1, 0.1), weights(name + ".bias", {channels}, 0, 0.1),
            weights(name + ".mean", {channels}, 0, 0.1), weights(name + ".variance", {channels}, 1, 0.1)});
    append("Clip", name + "/relu6", {"zero", "six"});
    channels_ = channels;
  }

  onnx::GraphProto& graph_;
  std::mt19937 random_{1};
  std::string last_ = "input";
  int64_t channels_ = 3;
};

void write_model(const std::string& path) {
  dfp::OutputFile file(path);
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.set_producer_name("mxflow");
  model.add_opset_import()->set_version(13);
  Network(*model.mutable_graph()).build();
  file.write(model.SerializeAsString());
  file.commit();
}

}  // namespace
}  // namespace mxflow::tools

int main(int argc, char** argv) {
  using namespace mxflow::tools;
  return run_tool("make-mobilenet", [&] {
    std::string path;
    CommandLine line("make-mobilenet", "Writes MobileNet v1 (224x224, 1000 classes) with seeded, untrained weights.",
                     "  make-mobilenet mobilenet_v1.onnx");
    line.operand("OUTPUT", "The ONNX file to write", path);
    if (line.parse(argc, argv)) write_model(path);
  });
}
