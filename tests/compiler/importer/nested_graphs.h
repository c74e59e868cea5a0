// Putting one test model inside another, as a subgraph or a function.
#pragma once

#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {

// A graph whose ports have names and no types.
OnnxModel body(const Texts& inputs, const Texts& nodes, const Texts& outputs);

// These give fields for OnnxModel::node.
std::string graph_attribute(const std::string& name, const OnnxModel& graph);
std::string branches(const OnnxModel& then_graph, const OnnxModel& else_graph);

// Fields for OnnxModel::model: the graph as a function in the domain "local". `fields` are more of the FunctionProto.
std::string function(const std::string& name, const OnnxModel& graph, const std::string& fields = "");

// Expects the outputs, unoptimised and optimised.
void expect_outputs(const OnnxModel& model, const Texts& inputs, const Texts& outputs);
// Expects the model to compile, and the run to fail.
void expect_failing_run(const OnnxModel& model, const Texts& inputs, const std::string& message);

}  // namespace mxflow::test
