// The shared runtime exports all that its public headers declare.
#include <gtest/gtest.h>

#include <array>

#include "mxflow/runtime.h"
#include "mxflow/version.h"

namespace {

TEST(SharedLibrary, RunsAProgram) {
  mxflow::Session session(mxflow::Program::load(PROGRAM_PATH));
  EXPECT_EQ(session.device(), "cpu");
  EXPECT_EQ(describe_type(session.model().inputs[0]), "float32[batch,2]");

  const std::array<int64_t, 2> shape{2, 2};
  const std::array<float, 4> values{1, 2, 3, 4};
  const std::array inputs{mxflow::TensorView{mxflow::ElementType::kFloat32, shape, values.data()}};
  std::vector<mxflow::Tensor> outputs;
  session.stream(0).run(inputs, outputs);
  const std::span<const float> result = outputs.at(0).elements<float>();
  EXPECT_EQ(std::vector(result.begin(), result.end()), (std::vector<float>{2, -2, 6, -4}));
  EXPECT_FALSE(mxflow::version().empty());
}

TEST(SharedLibrary, ErrorsCrossItsBoundary) { EXPECT_THROW(mxflow::Program::from_bytes({}), mxflow::Error); }

}  // namespace
