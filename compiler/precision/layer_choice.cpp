// Choosing the layers that stay float32 because they lose too much.
#include "compiler/precision/layer_choice.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace mxflow::precision {
namespace {

// Without a bound, int8 aims at this error. A layer stays float32 for it if its share of the noise is so many times its
// share of the work, of which the conversions around it are at least a little, and up to a share of all the work.
constexpr double kUsualError = 0.03;
constexpr double kLeastWorth = 1.5;
constexpr double kLeastCostShare = 0.002;
constexpr double kMostFloatShare = 0.35;
// Errors need not add up, and a choice that gains less than this is dropped.
constexpr double kMostErrorLeft = 0.9;

std::vector<size_t> greatest_first(const std::vector<double>& values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](size_t a, size_t b) { return values[a] > values[b]; });
  return order;
}

// The error with each layer alone.
std::vector<double> try_layers(const LayerChooser& chooser) {
  std::vector<double> losses(chooser.possible.size());
  for (size_t layer = 0; layer < losses.size(); ++layer) {
    if (chooser.on_progress) chooser.on_progress(layer, losses.size());
    Choice alone(losses.size());
    alone[layer] = chooser.possible[layer];
    losses[layer] = chooser.samples.estimate(chooser.build(alone));
  }
  return losses;
}

}  // namespace

Choice LayerChooser::by_worth(std::span<const double> costs) const {
  const double error = samples.estimate(build(possible));
  if (error <= kUsualError) return possible;
  std::vector<double> noises = try_layers(*this);
  for (double& noise : noises) noise *= noise;
  const double all_noise = std::reduce(noises.begin(), noises.end());
  std::vector<double> worths(noises.size());
  for (size_t layer = 0; layer < worths.size(); ++layer) {
    if (noises[layer] > 0) worths[layer] = noises[layer] / all_noise / (costs[layer] + kLeastCostShare);
  }
  Choice choice = possible;
  double noise_left = all_noise;
  double spent = 0;
  for (const size_t layer : greatest_first(worths)) {
    if (worths[layer] < kLeastWorth || error * std::sqrt(noise_left / all_noise) <= kUsualError) break;
    if (spent + costs[layer] > kMostFloatShare) continue;
    choice[layer] = false;
    spent += costs[layer];
    noise_left = std::max(noise_left - noises[layer], 0.0);
  }
  return choice == possible || samples.estimate(build(choice)) > kMostErrorLeft * error ? possible : choice;
}

// Bisects the number of layers that stay float32. The error need not fall steadily with it, but the number that comes
// out has been measured, unless it is all of them.
Choice LayerChooser::within(double bound) const {
  const auto holds = [&](const Choice& choice) { return worst(samples.measure(build(choice))) <= bound; };
  if (holds(possible)) return possible;
  const std::vector<size_t> order = greatest_first(try_layers(*this));
  const auto without_worst = [&](size_t count) {
    Choice choice = possible;
    for (size_t rank = 0; rank < count; ++rank) choice[order[rank]] = false;
    return choice;
  };
  size_t too_few = 0;
  size_t enough = order.size();
  while (too_few + 1 < enough) {
    const size_t middle = std::midpoint(too_few, enough);
    (holds(without_worst(middle)) ? enough : too_few) = middle;
  }
  return without_worst(enough);
}

}  // namespace mxflow::precision
