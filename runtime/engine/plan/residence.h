// Which of a model's ports are better kept in the coprocessor's memory from frame to frame.
#pragma once

#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime {

// It follows values through light nodes and into branches, but not into loops, whose operands pass the host.
class Residence {
 public:
  explicit Residence(const Schedule& schedule);

  // Not for indices, which the host checks.
  bool is_read_remotely(size_t input) const;
  bool is_made_remotely(size_t output) const { return is_made_[schedule_.body().results[output]]; }

 private:
  void find_read(const Block& block);
  void find_made(const Block& block);

  const Schedule& schedule_;
  // These two are by value.
  std::vector<bool> is_read_;
  std::vector<bool> is_made_;
};

}  // namespace mxflow::runtime
