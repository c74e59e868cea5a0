// Comparing a model's outputs with expected ones.
#include "tools/mxrun/comparison.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/tensor_type.h"
#include "tools/mxrun/output_folder.h"

namespace mxflow::tools {
namespace {

std::string type_of(const Tensor& tensor) { return dfp::to_string(dfp::TensorType::of(tensor)); }

// Subtracts before converting, since a double cannot tell large 64-bit integers apart.
double largest_integer_difference(const Tensor& actual, const Tensor& expected) {
  const dfp::Ints ours = dfp::to_ints(actual.view());
  const dfp::Ints theirs = dfp::to_ints(expected.view());
  uint64_t largest = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto a = static_cast<uint64_t>(ours[i]);
    const auto b = static_cast<uint64_t>(theirs[i]);
    const bool above = actual.type() == ElementType::kUint64 ? a > b : ours[i] > theirs[i];
    largest = std::max(largest, above ? a - b : b - a);
  }
  return static_cast<double>(largest);
}

}  // namespace

Verdict compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {.problem = fmt::format("got {}, expected {}", type_of(actual), type_of(expected))};
  }
  const std::vector<double> ours = dfp::to_doubles(actual.view());
  const std::vector<double> theirs = dfp::to_doubles(expected.view());
  double difference = 0;
  double magnitude = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(ours[i]) && std::isfinite(theirs[i])) {
      difference = std::max(difference, std::abs(ours[i] - theirs[i]));
      magnitude = std::max(magnitude, std::abs(theirs[i]));
    } else if (ours[i] != theirs[i] && !(std::isnan(ours[i]) && std::isnan(theirs[i]))) {
      return {.problem = fmt::format("element {} is {:g}, expected {:g}", i, ours[i], theirs[i])};
    }
  }
  const bool is_float = dfp::is_float(actual.type());
  if (!is_float) difference = largest_integer_difference(actual, expected);
  const double error = difference / (magnitude > 0 ? magnitude : 1);
  const double limit = tolerance.value_or(is_float ? kDefaultTolerance : 0);
  if (error <= limit) return {.error = error};
  return {.error = error, .problem = fmt::format("error {:.2e} is past the tolerance of {:g}", error, limit)};
}

std::vector<Verdict> compare(const std::vector<Port>& ports, const std::vector<Tensor>& outputs,
                             const std::map<size_t, Tensor>& expected, std::optional<double> tolerance) {
  std::vector<Verdict> verdicts;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto found = expected.find(index);
    Verdict& verdict =
        verdicts.emplace_back(found == expected.end() ? Verdict{.problem = "the file is missing"}
                                                      : compare(outputs[index], found->second, tolerance));
    verdict.file = output_file_name(index);
    verdict.name = ports[index].name;
  }
  for (auto extra = expected.lower_bound(outputs.size()); extra != expected.end(); ++extra) {
    verdicts.push_back({.file = output_file_name(extra->first), .problem = "the model has no such output"});
  }
  return verdicts;
}

}  // namespace mxflow::tools
