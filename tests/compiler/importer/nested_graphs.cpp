// Putting one test model inside another, as a subgraph or a function.
#include "tests/compiler/importer/nested_graphs.h"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "compiler/passes/passes.h"

namespace mxflow::test {
namespace {

onnx::ModelProto proto_of(const OnnxModel& model) {
  onnx::ModelProto proto;
  proto.ParseFromString(model.bytes());
  return proto;
}

std::string text_of(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

}  // namespace

OnnxModel body(const Texts& inputs, const Texts& nodes, const Texts& outputs) {
  OnnxModel graph(18);
  for (const std::string& name : inputs) graph.graph("input { name: '" + name + "' }");
  for (const std::string& call : nodes) graph.node(call);
  for (const std::string& name : outputs) graph.output(name);
  return graph;
}

std::string graph_attribute(const std::string& name, const OnnxModel& graph) {
  return fmt::format("attribute {{ name: '{}' type: GRAPH g {{ {} }} }}", name, text_of(proto_of(graph).graph()));
}

std::string branches(const OnnxModel& then_graph, const OnnxModel& else_graph) {
  return graph_attribute("then_branch", then_graph) + graph_attribute("else_branch", else_graph);
}

std::string function(const std::string& name, const OnnxModel& graph, const std::string& fields) {
  const onnx::ModelProto model = proto_of(graph);
  onnx::FunctionProto proto;
  proto.set_domain("local");
  proto.set_name(name);
  for (const auto& input : model.graph().input()) proto.add_input(input.name());
  for (const auto& output : model.graph().output()) proto.add_output(output.name());
  *proto.mutable_node() = model.graph().node();
  *proto.mutable_opset_import() = model.opset_import();
  return "functions {" + text_of(proto) + fields + "}";
}

void expect_outputs(const OnnxModel& model, const Texts& inputs, const Texts& outputs) {
  SCOPED_TRACE(::testing::PrintToString(inputs));
  EXPECT_NO_THROW(EXPECT_TRUE(near(model.run(inputs), tensors(outputs))));
  EXPECT_NO_THROW(EXPECT_TRUE(near(model.run_optimised(inputs), tensors(outputs))) << "optimised");
}

void expect_failing_run(const OnnxModel& model, const Texts& inputs, const std::string& message) {
  const importer::Imported imported = model.import();
  const auto fails = [&] {
    return fails_as(ErrorKind::kInvalid, message, [&] { run(*imported.graph, tensors(inputs)); });
  };
  EXPECT_TRUE(fails());
  for (const std::string_view name : passes::default_pipeline()) {
    passes::run_pass(passes::find_pass(name), *imported.graph);
  }
  EXPECT_TRUE(fails()) << "optimised";
}

}  // namespace mxflow::test
