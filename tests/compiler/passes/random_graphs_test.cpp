// Holds optimised random graphs against the same graphs as they were made, on the reference device.
// MXFLOW_RANDOM_GRAPHS sets how many there are, and MXFLOW_RANDOM_SEED the first one's seed.
#include <cmath>
#include <cstdlib>
#include <random>

#include "compiler/ir/text.h"
#include "compiler/passes/passes.h"
#include "tests/compiler/passes/random_graph.h"

namespace mxflow::passes {
namespace {

using ::testing::AssertionResult;

uint32_t setting(const char* name, uint32_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : usual;
}

// A result may be a small difference of larger numbers, so the tolerance has a floor.
AssertionResult agree(const test::Tensors& actual, const test::Tensors& expected) {
  if (actual.size() != expected.size()) return test::near(actual, expected);
  for (size_t index = 0; index < expected.size(); ++index) {
    std::vector<double> got = dfp::to_doubles(actual[index].view());
    const std::vector<double> want = dfp::to_doubles(expected[index].view());
    for (size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
      if (std::abs(got[i] - want[i]) < 1e-4) got[i] = want[i];
    }
    const Tensor rounded = dfp::tensor_from_doubles(actual[index].type(), actual[index].shape(), got);
    if (AssertionResult result = test::near(rounded, expected[index], 1e-4); !result) {
      return result << " in output " << index;
    }
  }
  return ::testing::AssertionSuccess();
}

std::optional<test::Tensors> run_if_valid(const ir::Graph& graph, const test::Tensors& inputs) {
  try {
    return test::run(graph, inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Optimises a copy that went through the text, which tests the printer and the parser too.
void check(uint32_t seed, std::span<const std::string_view> pipeline, const std::string& device) {
  const test::RandomGraph original = test::random_graph(seed);
  const std::string text = ir::print(*original.graph);
  const auto optimised = std::move(ir::parse(text)[0]);
  EXPECT_EQ(ir::print(*optimised), text);
  try {
    for (const std::string_view name : pipeline) run_pass(find_pass(name), *optimised);
    const test::Tensors expected = test::run(*original.graph, original.inputs);
    EXPECT_TRUE(test::near(expected, original.outputs, 0)) << "unoptimised";
    EXPECT_TRUE(agree(test::run(*optimised, original.inputs, device), expected));
    if (const auto other = run_if_valid(*original.graph, original.other_inputs)) {
      EXPECT_TRUE(agree(test::run(*optimised, original.other_inputs, device), *other)) << "at the other sizes";
    }
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
  if (::testing::Test::HasFailure()) {
    ADD_FAILURE() << "seed " << seed << '\n'
                  << ir::print(*original.graph, {.most_elements = 12}) << ir::print(*optimised, {.most_elements = 12});
  }
}

void for_each_seed(const std::function<void(uint32_t)>& body) {
  const uint32_t first = setting("MXFLOW_RANDOM_SEED", 0);
  const uint32_t count = setting("MXFLOW_RANDOM_GRAPHS", 500);
  for (uint32_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) body(seed);
}

TEST(RandomGraphs, TheUsualPipelineOnTheCpu) {
  for_each_seed([](uint32_t seed) { check(seed, default_pipeline(), "cpu"); });
}

TEST(RandomGraphs, PassesInAnyOrder) {
  for_each_seed([](uint32_t seed) {
    std::mt19937 random(seed);
    std::vector<std::string_view> pipeline(12);
    for (std::string_view& name : pipeline) name = all_passes()[random() % all_passes().size()].name;
    check(seed, pipeline, "reference");
  });
}

// The two copies lie at different addresses.
TEST(RandomGraphs, TheSameGraphGivesTheSameResult) {
  for_each_seed([](uint32_t seed) {
    const std::array copies{test::random_graph(seed).graph, test::random_graph(seed).graph};
    for (const auto& graph : copies) {
      for (const std::string_view name : default_pipeline()) run_pass(find_pass(name), *graph);
    }
    EXPECT_EQ(ir::print(*copies[0]), ir::print(*copies[1])) << "seed " << seed;
  });
}

}  // namespace
}  // namespace mxflow::passes
