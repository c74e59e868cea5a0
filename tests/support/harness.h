// Running graphs and comparing tensors in tests.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/text.h"
#include "mxflow/runtime.h"

namespace mxflow::test {

using Tensors = std::vector<Tensor>;

Tensor floats(const dfp::Ints& shape, const std::vector<double>& values);
Tensor ints(const dfp::Ints& shape, const dfp::Ints& values);

using ir::random_tensor;
// One tensor for each of the graph's inputs, with every open dimension at `open_size`.
Tensors random_inputs(const ir::Graph& graph, uint32_t seed = 1, int64_t open_size = 2);

std::vector<TensorView> views(const Tensors& tensors);

// Writes the graph as a DFP, as it stands, and loads that.
Program load(const ir::Graph& graph);
// Runs one frame.
Tensors run(const Program& program, const Tensors& inputs, const SessionOptions& options);
Tensors run(const ir::Graph& graph, const Tensors& inputs, const std::string& device = "reference");

// Types and shapes must be equal, and so must integers, NaNs and infinities. Other floats may differ by `tolerance`
// times the largest finite magnitude in `expected`.
::testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);
::testing::AssertionResult near(const Tensors& actual, const Tensors& expected, double tolerance = 1e-5);

// Succeeds if `body` throws an Error whose message contains `text`.
::testing::AssertionResult fails_with(const std::string& text, const std::function<void()>& body);

// A new folder that is removed with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path(const std::string& name = "") const { return name.empty() ? path_ : path_ + "/" + name; }
  // Returns the new file's path.
  std::string write(const std::string& name, std::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace mxflow::test
