// Rounding weights so that their errors cancel, as in SQuant (Guo et al.).
//
// Neighbouring pixels are alike, and after a ReLU all channels share a positive mean. So what counts most is the sum of
// a window's errors, and then that of all an output's. Where a sum is over half a step, the weights that were nearest
// to a tie are rounded the other way.
#include "dfp-format/accelerator/balancing.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "dfp-format/base/limits.h"

namespace mxflow::mxa {
namespace {

// A channel's sum is held near 0 by those of its weights that are this near a tie, which costs them next to nothing.
constexpr float kLeastFreeError = 0.45F;

// Adding 1.5 * 2^23 rounds to the nearest integer, without a call.
float nearest_whole(float value) {
  constexpr float kRounder = 12582912.0F;
  return (value + kRounder) - kRounder;
}

// Of one window: its levels, which lie `stride` apart, and how far each is above its weight.
struct Window {
  float* levels;
  int64_t stride;
  std::span<float> errors;

  // Rounds the weight the other way that is furthest off in that direction, if by more than `least`.
  bool flip(float direction, float least, float largest) const {
    size_t worst = errors.size();
    for (size_t tap = 0; tap < errors.size(); ++tap) {
      if (direction * errors[tap] <= least || std::abs(levels[tap * stride] - direction) > largest) continue;
      least = direction * errors[tap];
      worst = tap;
    }
    if (worst == errors.size()) return false;
    levels[worst * stride] -= direction;
    errors[worst] -= direction;
    return true;
  }
};

}  // namespace

Tensor balanced_levels(const Tensor& weights, std::span<const float> scales, float largest) {
  Tensor result(ElementType::kFloat32, weights.shape());
  const int64_t outputs = std::ssize(scales);
  const int64_t stride = weights.shape().size() > 1 ? weights.shape().end()[-2] * outputs : outputs;
  const float* exact = weights.elements<float>().data();
  float* levels = result.elements<float>().data();
  std::vector<float> errors(weights.element_count() / stride);
  std::vector<float> totals(outputs);
  for (int64_t row = 0; row < stride; row += outputs) {
    dfp::LimitScope::check_time();
    for (int64_t output = 0; output < outputs; ++output) {
      const Window window{levels + row + output, stride, errors};
      float sum = 0;
      for (size_t tap = 0; tap < errors.size(); ++tap) {
        const float steps = std::clamp(exact[tap * stride + row + output] / scales[output], -largest, largest);
        window.levels[tap * stride] = nearest_whole(steps);
        sum += errors[tap] = window.levels[tap * stride] - steps;
      }
      while (std::abs(sum) > 0.5F && window.flip(std::copysign(1.0F, sum), 0, largest)) sum -= std::copysign(1.0F, sum);
      const float direction = std::copysign(1.0F, sum);
      if (std::abs(sum) > kLeastFreeError && direction * (totals[output] + sum) > 0.5F &&
          window.flip(direction, 0, largest)) {
        sum -= direction;
      }
      totals[output] += sum;
    }
  }
  return result;
}

}  // namespace mxflow::mxa
