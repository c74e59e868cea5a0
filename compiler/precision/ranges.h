// The range that a value's 256 levels should span, from what the samples made of it.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "mxflow/compiler.h"

namespace mxflow::precision {

// It holds 0, which padding needs to be exact.
struct Range {
  float low = 0;
  float high = 0;
};

// Sees all samples for their extremes, and unless the method is min-max, once more for their histogram.
class RangeFinder {
 public:
  void widen(std::span<const float> values);
  void count(std::span<const float> values);

  // Why the samples give no range, or empty.
  std::string fault() const;
  Range range(RangeMethod method) const;

 private:
  Range extremes() const;
  Range percentiles() const;
  Range least_divergence() const;

  float least_ = std::numeric_limits<float>::infinity();
  float greatest_ = -std::numeric_limits<float>::infinity();
  bool is_finite_ = true;
  std::vector<double> bins_;  // Across the extremes. Zeros are left out, since every range keeps them exact.
};

}  // namespace mxflow::precision
