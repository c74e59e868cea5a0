// Small networks for tests of the accelerator, and compiling them.
#include "tests/support/networks.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "dfp-format/accelerator/image.h"
#include "dfp-format/dfp/reader.h"
#include "dfp-format/platform/process.h"
#include "tests/support/seeds.h"
#include "tests/support/system/system.h"

namespace mxflow::test {

std::string classifier(const std::string& name) {
  return "graph \"" + name + R"(" (%x "picture": float32[?0,12,12,3]) -> ("scores") symbols ("batch") {
  %w0 = constant float32[3,3,3,16] random 1
  %b0 = constant float32[16] random 2
  %w1 = constant float32[3,3,1,16] random 3
  %w2 = constant float32[1,1,16,16] random 4
  %w3 = constant float32[16,10] random 5
  %axes = constant int64[2] [1, 2]
  %stem = conv(%x, %w0, %b0) {strides = [2, 2], padding = same_upper} from Conv "stem"
  %active = unary(%stem) {alpha = 0.0, beta = inf} from Relu "relu"
  %wide = conv(%active, %w1) {groups = 16, padding = same_upper} from Conv "depthwise"
  %gated = unary(%wide) {function = silu} from Swish "swish"
  %narrow = conv(%gated, %w2) from Conv "project"
  %sum = binary(%narrow, %active) {function = add} from Add "skip"
  %mean = reduce(%sum, %axes) {function = mean} from ReduceMean "pool"
  %y = matmul(%mean, %w3) from MatMul "dense"
  yield %y
}
)";
}

std::string dense_chain(int layers, int width, const std::string& name) {
  std::string body = fmt::format("%w = constant float32[{0},{0}] random 1\n", width);
  for (int layer = 0; layer < layers; ++layer) {
    body += fmt::format("%v{1} = matmul(%v{0}, %w) from MatMul \"dense{0}\"\n", layer, layer + 1);
  }
  return fmt::format("graph \"{}\" (%v0 \"x\": float32[1,{}]) -> (\"y\") {{\n{}yield %v{}\n}}\n", name, width, body,
                     layers);
}

Compilation compile_text(const std::string& text, const CompileOptions& options) {
  const TemporaryFolder folder;
  Compilation compilation = compile({folder.write("model.mxir", text)}, options);
  if (keeps_seeds()) {
    keep_seed("ir", text);
    keep_seed("dfp", compilation.bytes());
    const std::optional<dfp::Mapping> mapping = dfp::read_bytes(compilation.bytes()).mapping;
    if (mapping && !mapping->partitions.empty()) keep_seed("image", mxa::write_image(*mapping));
  }
  return compilation;
}

Program program_of(const std::string& text, const CompileOptions& options) {
  return Program::from_bytes(compile_text(text, options).bytes());
}

Tensors inputs_for(const std::string& text, uint32_t seed) { return random_inputs(*ir::parse(text)[0], seed, 1); }

double relative_error(const Tensor& actual, const Tensor& expected) {
  EXPECT_EQ(actual.shape(), expected.shape());
  const std::vector<double> got = dfp::to_doubles(actual.view());
  const std::vector<double> want = dfp::to_doubles(expected.view());
  double noise = 0;
  double signal = 0;
  for (size_t index = 0; index < want.size(); ++index) {
    noise += std::pow(got.at(index) - want[index], 2);
    signal += std::pow(want[index], 2);
  }
  return std::sqrt(noise / signal);
}

ScopedVariable::ScopedVariable(std::string name, const std::string& value) : name_(std::move(name)) {
  if (std::getenv(name_.c_str()) != nullptr) before_ = platform::variable(name_.c_str());
  set_variable(name_, value.c_str());
}

ScopedVariable::~ScopedVariable() { set_variable(name_, before_ ? before_->c_str() : nullptr); }

}  // namespace mxflow::test
