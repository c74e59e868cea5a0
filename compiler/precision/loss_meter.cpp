// Measuring how far a model's results are from the exact ones.
#include "compiler/precision/loss_meter.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/tensor_type.h"

namespace mxflow {
namespace {

// The length of each sample's list, if the tensor is floats of [classes], [batch, classes] or [batch, classes, 1, 1].
std::optional<size_t> classes_of(const Tensor& tensor) {
  const dfp::Ints& shape = tensor.shape();
  if (!dfp::is_float(tensor.type()) || shape.empty()) return std::nullopt;
  const auto classes = shape.begin() + (shape.size() > 1 ? 1 : 0);
  const bool is_list = *classes > 1 && std::all_of(classes + 1, shape.end(), [](int64_t size) { return size == 1; });
  return is_list ? std::optional<size_t>(*classes) : std::nullopt;
}

bool is_label(const Tensor& tensor) {
  return (tensor.type() == ElementType::kInt64 || tensor.type() == ElementType::kInt32) && tensor.element_count() == 1;
}

// Any of several classes that tie in the exact scores is right.
bool gives_same_answer(std::span<const double> got, std::span<const double> wanted) {
  if (got.empty() || std::ranges::any_of(got, [](double score) { return std::isnan(score); })) return false;
  if (wanted.size() == 1) return got[0] == wanted[0];
  return wanted[std::ranges::max_element(got) - got.begin()] == std::ranges::max(wanted);
}

}  // namespace

void LossMeter::Moments::add(double value) {
  const double distance = value - mean;
  mean += distance / ++count;
  squares += distance * (value - mean);
}

void LossMeter::Tally::add(const Tensor& actual, const Tensor& exact) {
  const bool has_shape = actual.shape() == exact.shape();
  const std::vector<double> wanted = dfp::to_doubles(exact.view());
  const std::vector<double> got = has_shape ? dfp::to_doubles(actual.view()) : std::vector<double>();
  const std::optional<size_t> classes = classes_of(exact);
  is_classifier = is_classifier && (classes || is_label(exact));
  is_broken = is_broken || (wanted.empty() && !has_shape);
  const size_t length = classes.value_or(wanted.size());
  for (size_t first = 0; first < wanted.size(); first += length) {
    add_sample(has_shape ? std::span(got).subspan(first, length) : std::span(got),
               std::span(wanted).subspan(first, length));
  }
}

void LossMeter::Tally::add_sample(std::span<const double> got, std::span<const double> wanted) {
  Moments own;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i])) continue;
    own.add(wanted[i]);
    all.add(wanted[i]);
    if (got.empty()) continue;
    is_broken = is_broken || !std::isfinite(got[i]);
    if (std::isfinite(got[i])) noise += (got[i] - wanted[i]) * (got[i] - wanted[i]);
  }
  spread += own.squares;
  if (got.empty()) {
    noise += own.squares;
    is_broken = is_broken || own.squares == 0;
  }
  ++answers;
  kept += is_classifier && gives_same_answer(got, wanted) ? 1 : 0;
}

double LossMeter::Tally::error() const {
  const double signal = spread > 0 ? spread : all.squares > 0 ? all.squares : all.count * all.mean * all.mean;
  return std::max(signal > 0 ? std::sqrt(noise / signal) : noise > 0 ? 1 : 0, is_broken ? 1.0 : 0.0);
}

void LossMeter::add(std::span<const Tensor> actual, std::span<const Tensor> exact) {
  for (size_t index = 0; index < tallies_.size(); ++index) tallies_[index].add(actual[index], exact[index]);
}

Loss LossMeter::loss() const {
  Loss loss;
  for (size_t index = 0; index < tallies_.size(); ++index) {
    const Tally& tally = tallies_[index];
    loss.errors.push_back(tally.error());
    if (!loss.top1 && index < outputs_ && tally.is_classifier && tally.answers > 0) {
      loss.top1 = {index, tally.kept, tally.answers};
    }
  }
  return loss;
}

}  // namespace mxflow
