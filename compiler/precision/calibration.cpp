// What int8 learns from the samples.
#include "compiler/precision/calibration.h"

#include <numeric>

#include "compiler/ir/reopen.h"
#include "compiler/precision/activations.h"
#include "compiler/precision/compensation.h"
#include "compiler/precision/equalization.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::precision {
namespace {

constexpr int64_t kCovarianceRows = 2048;
// One row for each sample, as after a global pool, says little of a range, and its product waits for the weights either
// way. So its layer computes in floats, unless it is more than this share of the work.
constexpr double kMostLoneRowShare = 0.01;

// In multiply-adds, for that many rows of input. An element takes about as long to move as some of those.
double cost_of(const ir::Node& layer, double rows) {
  constexpr double kMoveCost = 16;
  const WeightAxes axes(layer);
  double outputs = rows * static_cast<double>(axes.outputs);
  if (const auto* conv = layer.as<dfp::Conv>()) {
    for (const int64_t stride : conv->window.strides) outputs /= static_cast<double>(stride);
  }
  return outputs * (static_cast<double>(axes.taps * axes.inputs) + kMoveCost) +
         kMoveCost * rows * static_cast<double>(axes.channels());
}

llvm::DenseMap<const ir::Value*, size_t> numbers_of_values(const ir::Graph& graph) {
  llvm::DenseMap<const ir::Value*, size_t> numbers;
  for (const ir::Value* value : observable_values(graph)) numbers.try_emplace(value, numbers.size());
  return numbers;
}

// Shared weights are not fitted to any one of their layers, or each would need its own copy.
bool owns_weights(const ir::Node& layer) { return layer.input(1)->only_user() != nullptr; }

std::vector<ir::Node*> pick(const std::vector<ir::Node*>& layers, const std::vector<size_t>& numbers) {
  std::vector<ir::Node*> picked;
  picked.reserve(numbers.size());
  for (const size_t number : numbers) picked.push_back(layers[number]);
  return picked;
}

// Of each layer's input.
std::vector<ChannelStatistics> measure_channels(const ir::Graph& graph, const std::vector<ir::Node*>& layers,
                                                const Samples& samples, int64_t covariance_rows) {
  const auto count = static_cast<int64_t>(samples.calibration_count());
  ir::Values inputs;
  std::vector<ChannelStatistics> all;
  for (const ir::Node* layer : layers) {
    inputs.push_back(layer->input(0));
    all.emplace_back(WeightAxes(*layer).channels(), (covariance_rows + count - 1) / count);
  }
  samples.observe(graph, inputs, 1, [&](int, std::span<const Tensor> values) {
    for (size_t index = 0; index < all.size(); ++index) all[index].add(values[index]);
  });
  return all;
}

}  // namespace

std::vector<size_t> Calibration::byte_layers(const std::vector<ir::Node*>& layers, const Choice& choice) const {
  std::vector<size_t> chosen;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (choice[layer] && can_take_bytes(*layers[layer]) && !input_faults_.contains(layer) &&
        !lone_rows_.contains(layer)) {
      chosen.push_back(layer);
    }
  }
  return chosen;
}

Calibration::Calibration(ir::Graph& model, const Samples& samples) : samples_(samples) {
  model = ir::reopen(model);
  const std::vector<ir::Node*> layers = layers_of(model, Precision::kInt8);
  const std::vector<size_t> numbers = byte_layers(layers, Choice(layers.size(), true));
  const std::vector<ChannelStatistics> inputs = measure_channels(model, pick(layers, numbers), samples, 0);
  costs_.resize(layers.size());
  for (size_t i = 0; i < numbers.size(); ++i) costs_[numbers[i]] = cost_of(*layers[numbers[i]], inputs[i].rows());
  const double all_cost = std::reduce(costs_.begin(), costs_.end());
  std::vector<MeasuredLayer> measured;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (inputs[i].rows() <= static_cast<double>(samples.calibration_count()) &&
        costs_[numbers[i]] < kMostLoneRowShare * all_cost) {
      lone_rows_.insert(numbers[i]);
    } else if (owns_weights(*layers[numbers[i]])) {
      measured.push_back({layers[numbers[i]], &inputs[i]});
    }
  }
  double all_weights = 0;
  for (const ir::Node* layer : layers) all_weights += static_cast<double>(layer->input(1)->type().element_count());
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    costs_[layer] = std::max(all_cost > 0 ? costs_[layer] / all_cost : 0,
                             static_cast<double>(layers[layer]->input(1)->type().element_count()) / all_weights);
  }
  ir::run_pass([&](ir::Graph& graph) { equalize(graph, measured); }, model);
}

void Calibration::measure(ir::Graph& graph, const Choice& possible, RangeMethod method,
                          std::span<NarrowWeights> weights) {
  const std::vector<ir::Node*> all = layers_of(graph, Precision::kInt8);
  const std::vector<size_t> numbers = byte_layers(all, possible);
  const std::vector<ir::Node*> layers = pick(all, numbers);
  for (size_t i = 0; const ChannelStatistics& input : measure_channels(graph, layers, samples_, kCovarianceRows)) {
    if (input.is_sound() && owns_weights(*layers[i])) compensate(*layers[i], input, weights[numbers[i]]);
    ++i;
  }

  const BytePlan plan(graph, layers);
  const ir::Values measured = plan.values();
  std::vector<RangeFinder> finders(measured.size());
  samples_.observe(graph, measured, method == RangeMethod::kMinMax ? 1 : 2,
                   [&](int pass, std::span<const Tensor> values) {
                     const auto see = pass == 0 ? &RangeFinder::widen : &RangeFinder::count;
                     for (size_t index = 0; index < finders.size(); ++index)
                       (finders[index].*see)(values[index].elements<float>());
                   });
  const auto places = numbers_of_values(graph);
  llvm::DenseMap<const ir::Value*, std::string> faults;
  for (size_t index = 0; index < finders.size(); ++index) {
    faults[measured[index]] = finders[index].fault();
    if (faults[measured[index]].empty()) ranges_[places.lookup(measured[index])] = finders[index].range(method);
  }
  for (const size_t layer : numbers) {
    const std::string fault = faults.lookup(plan.owner_of(all[layer]->input(0)));
    if (!fault.empty()) input_faults_[layer] = fault;
  }
}

void Calibration::make_inputs_bytes(ir::Graph& graph, const Choice& choice) const {
  const std::vector<ir::Node*> layers = layers_of(graph, Precision::kInt8);
  const auto places = numbers_of_values(graph);
  BytePlan(graph, pick(layers, byte_layers(layers, choice))).apply([&](const ir::Value* value) {
    const auto found = ranges_.find(places.lookup(value));
    return found != ranges_.end() ? std::optional(found->second) : std::nullopt;
  });
}

}  // namespace mxflow::precision
