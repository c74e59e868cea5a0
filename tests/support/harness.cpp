// Running graphs and comparing tensors in tests.
#include "tests/support/harness.h"

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "dfp-format/dfp/writer.h"
#include "tests/support/seeds.h"
#include "tests/support/system/system.h"

namespace mxflow::test {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Tensor floats(const dfp::Ints& shape, const std::vector<double>& values) {
  return dfp::tensor_from_doubles(ElementType::kFloat32, shape, values);
}

Tensor ints(const dfp::Ints& shape, const dfp::Ints& values) {
  return dfp::tensor_from_ints(ElementType::kInt64, shape, values);
}

Tensors random_inputs(const ir::Graph& graph, uint32_t seed, int64_t open_size) {
  Tensors inputs;
  for (const ir::Value* input : graph.body().arguments()) {
    dfp::Ints shape;
    for (const dfp::Dim dim : input->type().shape.value_or(dfp::Dims(2))) {
      shape.push_back(dim.is_number() ? dim.number() : open_size);
    }
    inputs.push_back(random_tensor(input->type().element, shape, seed * 1000 + inputs.size()));
  }
  return inputs;
}

std::vector<TensorView> views(const Tensors& tensors) {
  std::vector<TensorView> result;
  for (const Tensor& tensor : tensors) result.push_back(tensor.view());
  return result;
}

Program load(const ir::Graph& graph) {
  std::vector<std::byte> bytes = dfp::write_bytes({{graph}});
  keep_seed("dfp", bytes);
  if (keeps_seeds()) keep_seed("ir", ir::print(graph));
  return Program::from_bytes(std::move(bytes));
}

Tensors run(const Program& program, const Tensors& inputs, const SessionOptions& options) {
  Tensors outputs;
  Session(program, options).stream(0).run(views(inputs), outputs);
  return outputs;
}

Tensors run(const ir::Graph& graph, const Tensors& inputs, const std::string& device) {
  return run(load(graph), inputs, {.device = device});
}

AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return AssertionFailure() << "is " << to_string(dfp::TensorType::of(actual)) << ", expected "
                              << to_string(dfp::TensorType::of(expected));
  }
  if (!dfp::is_float(expected.type())) {
    const dfp::Ints got = dfp::to_ints(actual.view());
    const dfp::Ints want = dfp::to_ints(expected.view());
    if (got == want) return AssertionSuccess();
    return AssertionFailure() << "is " << ::testing::PrintToString(got) << ", expected "
                              << ::testing::PrintToString(want);
  }
  const std::vector<double> got = dfp::to_doubles(actual.view());
  const std::vector<double> want = dfp::to_doubles(expected.view());
  double largest = 0;
  for (const double value : want) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::abs(got[i] - want[i]) <= tolerance * largest) continue;
    return AssertionFailure() << "element " << i << " of " << dfp::to_string(expected.shape()) << " is " << got[i]
                              << ", expected " << want[i];
  }
  return AssertionSuccess();
}

AssertionResult near(const Tensors& actual, const Tensors& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return AssertionFailure() << actual.size() << " outputs, expected " << expected.size();
  }
  for (size_t index = 0; index < actual.size(); ++index) {
    const AssertionResult result = near(actual[index], expected[index], tolerance);
    if (!result) return AssertionFailure() << "output " << index << ": " << result.message();
  }
  return AssertionSuccess();
}

AssertionResult fails_with(const std::string& text, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) return AssertionSuccess();
    return AssertionFailure() << "failed with: " << error.what();
  }
  return AssertionFailure() << "did not fail";
}

TemporaryFolder::TemporaryFolder() : path_(make_temporary_folder()) {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  dfp::OutputFile file(path(name));
  file.write(contents);
  file.commit();
  return path(name);
}

}  // namespace mxflow::test
