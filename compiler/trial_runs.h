// Running a model on the CPU while compiling it, and measuring how far its results are from the exact ones.
#pragma once

#include "dfp-format/model.h"
#include "mxflow/runtime.h"

namespace mxflow {

// On all cores.
std::unique_ptr<Stream> open_trial_stream(const dfp::Model& model);

// The root mean square of the differences over that of the exact values.
class RelativeError {
 public:
  // A result of another shape, or with a value that should be finite and is not, counts as wholly wrong.
  void add(const Tensor& actual, const Tensor& exact);
  double value() const;

 private:
  double noise_ = 0;
  double signal_ = 0;
  bool is_broken_ = false;
};

}  // namespace mxflow
