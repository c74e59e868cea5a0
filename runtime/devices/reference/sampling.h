// What the kernels that sample images share, and those of them that have a file of their own.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

// Rounds each step in working out a place, since the last bit may decide between two pixels.
class PlaceRounding {
 public:
  explicit PlaceRounding(ElementType given) : is_double_(given == ElementType::kFloat64) {}
  double operator()(double value) const { return is_double_ ? value : static_cast<float>(value); }

 private:
  bool is_double_;
};

Kernel roi_align(const Call& call);
Kernel roi_pool(const Call& call);
Kernel non_max_suppression(const Call& call);

}  // namespace mxflow::runtime::reference
