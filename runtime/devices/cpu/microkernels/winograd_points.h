// The points at which Winograd's convolution evaluates its polynomials.
#pragma once

#include <array>

namespace mxflow::runtime::cpu {

// A transform of `size` elements has the points 0, then +p and -p for each of these, and then infinity. They came from
// a search over sixteenths for the least growth of rounding errors, and halve that of the usual 1, 2, 1/2, 3/2.
constexpr std::array<float, 4> winograd_points(int size) {
  if (size == 4) return {1};
  if (size == 6) return {0.6875F, 1.4375F};
  if (size == 8) return {0.5F, 1, 2};
  return {0.375F, 0.875F, 1.25F, 2.125F};
}

}  // namespace mxflow::runtime::cpu
