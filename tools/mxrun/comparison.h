// Comparing a model's outputs with expected ones.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mxflow/runtime.h"

namespace mxflow::tools {

inline constexpr double kDefaultTolerance = 3e-4;

struct Verdict {
  std::string file;
  std::string name;  // The output's; empty for a file that has no output.
  // The largest difference as a share of the largest finite expected magnitude, or of 1 if that is 0.
  // Absent if types, shapes, NaNs or infinities differ.
  std::optional<double> error;
  std::string problem;  // Empty if the output passes.
};

// Without a tolerance, floats get the default and other types must be equal: a wrong index is wrong however near it is.
Verdict compare(const Tensor& actual, const Tensor& expected, std::optional<double> tolerance);

// A verdict on each output, and on each expected tensor that has no output.
std::vector<Verdict> compare(const std::vector<Port>& ports, const std::vector<Tensor>& outputs,
                             const std::map<size_t, Tensor>& expected, std::optional<double> tolerance);

}  // namespace mxflow::tools
