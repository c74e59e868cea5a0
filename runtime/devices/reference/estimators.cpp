// Reference kernels of the operators of decision trees and support vector machines.
#include "dfp-format/core/ops/estimators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dfp-format/base/limits.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

using dfp::Forest;

template <class T>
int32_t leaf_for(const T* row, int32_t place, const dfp::Trees& trees, const T* values) {
  while (place >= 0) {
    const Forest::Branch& branch = trees.branch(place);
    const T x = row[branch.feature];
    const T* first = values + branch.first;
    const bool is_yes = std::isnan(x)        ? branch.nan_is_yes != 0
                        : branch.members > 0 ? std::find(first, first + branch.members, x) != first + branch.members
                                             : x <= *first;
    place = is_yes ? branch.yes : branch.no;
    dfp::count_work(1 + branch.members);
  }
  return place;
}

void add_vote(dfp::Vote vote, double weight, std::optional<double>& score) {
  score = !score                        ? weight
          : vote == dfp::Vote::kSum     ? *score + weight
          : vote == dfp::Vote::kMinimum ? std::min(*score, weight)
                                        : std::max(*score, weight);
}

template <class T>
Kernel forest_of(const Call& call) {
  const Forest op = *call.op->as<Forest>();
  const int64_t features = call.input(0).dim(1).number();
  std::array<size_t, Forest::kSignature.most> counts{};
  for (size_t index = 0; index < counts.size(); ++index) counts[index] = call.input(index).dim(0).number();
  Kernel kernel;
  const ScratchArray<std::optional<double>> score_array(kernel, op.targets);
  kernel.run = [=](const Buffers& buffers) {
    const auto list = [&](size_t index) { return std::span(buffers.input<int32_t>(index), counts[index]); };
    const dfp::Trees trees{list(Forest::kRoots),
                           {buffers.input<Forest::Branch>(Forest::kBranches), counts[Forest::kBranches]},
                           static_cast<int64_t>(counts[Forest::kValues]),
                           list(Forest::kLeaves),
                           list(Forest::kTargets),
                           features,
                           op.targets};
    const std::span scores(score_array.in(buffers), op.targets);
    for (size_t row = 0; row < counts[Forest::kRows]; ++row) {
      std::uninitialized_fill(scores.begin(), scores.end(), std::nullopt);
      for (const int32_t root : trees.roots) {
        const auto [first, end] = trees.entries(
            leaf_for(buffers.input<T>(0) + row * features, root, trees, buffers.input<T>(Forest::kValues)));
        for (int32_t entry = first; entry < end; ++entry) {
          add_vote(op.vote, buffers.input<T>(Forest::kWeights)[entry], scores[trees.targets[entry]]);
        }
        dfp::count_work(1 + end - first);
      }
      std::ranges::transform(scores, buffers.output<T>() + row * op.targets,
                             [](std::optional<double> score) { return static_cast<T>(score.value_or(0)); });
    }
  };
  return kernel;
}

Kernel forest(const Call& call) {
  return call.output().element == ElementType::kFloat32 ? forest_of<float>(call) : forest_of<double>(call);
}

// Minimises p' Q p over the p that add up to 1, one element at a time. At the minimum, all of Q p are equal.
void minimize_coupling(std::span<const double> q, std::span<double> p, std::span<double> slopes) {
  constexpr int kMostRounds = 100;
  constexpr double kTolerance = 0.005;
  const size_t count = p.size();
  std::ranges::fill(p, 1.0 / static_cast<double>(count));
  const auto value = [&] { return std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0); };
  for (size_t i = 0; i < count; ++i) slopes[i] = std::inner_product(p.begin(), p.end(), &q[i * count], 0.0);
  for (int round = 0; round < kMostRounds; ++round) {
    const auto is_off = [&, level = value()](double slope) {
      return std::abs(slope - level) >= kTolerance / static_cast<double>(count);
    };
    if (std::ranges::none_of(slopes, is_off)) return;
    dfp::count_work(std::ssize(q));
    for (size_t i = 0; i < count; ++i) {
      const double step = (value() - slopes[i]) / q[i * count + i];
      p[i] += step;
      for (size_t j = 0; j < count; ++j) {
        p[j] /= 1 + step;
        slopes[j] = (slopes[j] + step * q[i * count + j]) / (1 + step);
      }
    }
  }
}

Kernel couple_pairs(const Call& call) {
  const int64_t rows = call.output().dim(0).number();
  const int64_t classes = call.output().dim(1).number();
  Kernel kernel;
  const ScratchArray<double> array(kernel, classes * (classes + 2));
  kernel.run = [=](const Buffers& buffers) {
    const std::span q(array.in(buffers), classes * classes);
    const std::span p(q.data() + q.size(), classes);
    for (int64_t row = 0; row < rows; ++row) {
      const float* wins = buffers.input<float>(0) + row * q.size();
      for (int64_t i = 0; i < classes; ++i) {
        double diagonal = 0;
        for (int64_t j = 0; j < classes; ++j) {
          const double loses = wins[j * classes + i];
          if (j != i) diagonal += loses * loses;
          q[i * classes + j] = -loses * wins[i * classes + j];
        }
        q[i * classes + i] = diagonal;
      }
      minimize_coupling(q, p, {p.data() + classes, p.size()});
      std::ranges::copy(p, buffers.output<float>() + row * classes);
    }
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> estimator_kernels() { return {{"forest", forest}, {"couple_pairs", couple_pairs}}; }

}  // namespace mxflow::runtime::reference
