// Evening out channels keeps every bit of the results, and compensating lowers the error on inputs like the samples.
#include "compiler/precision/equalization.h"

#include <cmath>
#include <numeric>
#include <random>

#include "compiler/precision/compensation.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/graph/verifier.h"
#include "tests/support/harness.h"

namespace mxflow::precision {
namespace {

// Makes every second output of a layer much quieter, and the weights that read those as much louder.
void skew(ir::Graph& graph, ir::Node& layer, float inputs, float outputs) {
  Tensor weights(layer.input(1)->constant()->view());
  WeightAxes(layer).for_each([&](int64_t index, int64_t channel, int64_t output) {
    weights.elements<float>()[index] *= (channel % 2 == 1 ? inputs : 1) * (output % 2 == 1 ? outputs : 1);
  });
  layer.set_input(1, graph.add_constant(dfp::share(std::move(weights))));
}

// Of each layer's input.
std::vector<ChannelStatistics> statistics_of(const ir::Graph& graph, const test::Tensors& inputs) {
  ir::Graph shown = graph;
  const std::vector<ir::Node*> layers = layers_of(shown, Precision::kInt8);
  for (const ir::Node* layer : layers) shown.body().add_result(layer->input(0));
  shown.output_names.clear();
  while (shown.output_names.size() < shown.body().results().size()) {
    shown.output_names.push_back(std::to_string(shown.output_names.size()));
  }
  const test::Tensors outputs = test::run(shown, inputs);
  std::vector<ChannelStatistics> all;
  for (const ir::Node* layer : layers) {
    const Tensor& input = outputs[graph.output_names.size() + all.size()];
    all.emplace_back(WeightAxes(*layer).channels(), 2048).add(input);
  }
  return all;
}

double unevenness(const ChannelStatistics& channels) {
  return std::sqrt((channels.variance(0) + channels.variance(2)) / (channels.variance(1) + channels.variance(3)));
}

// `between` makes %b of the first layer's %a, and may use the second layer's %c.
void expect_evened(const std::string& between, int64_t channels, size_t new_nodes, const std::string& outputs = "%y") {
  SCOPED_TRACE(between);
  const auto graph = std::move(ir::parse(fmt::format(R"(graph (%x: float32[1,12,12,8]) {{
    %u = constant float32[1,1,8,8] random 1
    %v = constant float32[3,3,8,8] random 2
    %w = constant float32[1,1,{},8] random 3
    %tiny = constant float32[8] [0.001]
    %twice = constant float32[4] [1.0, 2.0, 2.0, 1.0]
    %a = conv(%x, %u, %tiny)
    %c = conv(%x, %v) {{padding = same_upper}}
    {}
    %y = conv(%b, %w)
    yield {}
  }})",
                                                     channels, between, outputs))[0]);
  const std::vector<ir::Node*> layers = layers_of(*graph, Precision::kInt8);
  skew(*graph, *layers[0], 1, 1.0F / 40);
  skew(*graph, *layers[1], 1, 1.0F / 40);
  skew(*graph, *layers[2], 40, 1);
  const test::Tensors inputs = test::random_inputs(*graph);
  const test::Tensors exact = test::run(*graph, inputs);
  const std::vector<ChannelStatistics> before = statistics_of(*graph, inputs);
  const size_t nodes = graph->node_count();
  equalize(*graph, {{layers[0], before.data()}, {layers[1], &before[1]}, {layers[2], &before[2]}});
  ir::verify(*graph);
  EXPECT_TRUE(test::near(test::run(*graph, inputs), exact, 0));
  EXPECT_LT(unevenness(statistics_of(*graph, inputs)[2]), unevenness(before[2]) / 4);
  EXPECT_EQ(graph->node_count(), nodes + new_nodes);
}

TEST(Equalization, GoesIntoTheWeightsWhereItCan) {
  const std::string relu = "unary(%a) {alpha = 0.0, beta = inf}";
  expect_evened("%b = " + relu, 8, 0);
  expect_evened("%r = " + relu + " %p = pool(%r) {kernel = [2,2]} %b = resize(%p, _, %twice)", 8, 0);
  expect_evened("%s = binary(%a, %c) {function = add} %b = binary(%tiny, %s) {function = add}", 8, 0);
  expect_evened("%r = " + relu + " %b = concat(%r, %c) {axis = 3}", 16, 0);
}

TEST(Equalization, MultipliesAfterAFunctionThatBendsAndForOtherReaders) {
  expect_evened("%b = unary(%a) {function = silu}", 8, 1);
  expect_evened("%b = unary(%a) {alpha = 0.0, beta = 0.5}", 8, 1);
  expect_evened("%b = unary(%a) {alpha = 0.0, beta = inf}", 8, 2, "%y, %a, %b");
}

TEST(Compensation, LowersTheErrorOnSmoothInputsThatItHasNotSeen) {
  const auto smooth = [](uint32_t seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    test::Tensors inputs;
    const std::span<float> x = inputs.emplace_back(ElementType::kFloat32, dfp::Ints{1, 2000, 16}).elements<float>();
    float shared = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      if (i % 16 == 0) shared = normal(random);
      x[i] = 0.9F * (i < 16 ? 10 : x[i - 16]) + 1 + shared + 0.2F * normal(random);
    }
    return inputs;
  };
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[1,2000,16]) {
    %w = constant float32[3,16,24] random 1 %b = constant float32[24] random 2 %y = conv(%x, %w, %b) yield %y })")[0]);
  const std::vector<double> exact = dfp::to_doubles(test::run(*graph, smooth(2))[0].view());
  const auto error_with = [&](bool compensates, bool shifts) {
    ir::Graph rounded = *graph;
    ir::Node& layer = rounded.body().nodes().front();
    NarrowWeights weights = narrow_weights(layer, Precision::kInt8);
    if (compensates) compensate(layer, statistics_of(rounded, smooth(1))[0], weights);
    if (!shifts) weights.shift.clear();
    use_weights(rounded, layer, weights);
    const std::vector<double> got = dfp::to_doubles(test::run(rounded, smooth(2))[0].view());
    return std::sqrt(std::transform_reduce(got.begin(), got.end(), exact.begin(), 0.0, std::plus(),
                                           [](double a, double b) { return (a - b) * (a - b); }));
  };
  EXPECT_LT(error_with(true, false), error_with(false, false) / 2);
  EXPECT_LT(error_with(true, true), error_with(true, false) * 0.9);
}

}  // namespace
}  // namespace mxflow::precision
