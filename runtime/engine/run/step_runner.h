// Running the steps of a plan, on the host and through the coprocessor's queue.
#pragma once

#include "runtime/engine/run/frame.h"

namespace mxflow::runtime {

class StepRunner {
 public:
  explicit StepRunner(Frame& frame) : frame_(frame) {}

  // When it returns or throws, the queue is empty.
  void run(Segment& segment, std::span<std::byte> arena);

 private:
  void run_observed(const Step& step, std::optional<Layer>& layer, std::span<std::byte> arena);
  void run_step(const Step& step, std::span<std::byte> arena);
  void run_on_host(const Step& step, const HostWork& work, std::span<std::byte> arena);
  void await_transfers();
  void await_commands();

  Frame& frame_;
  // In the queue.
  bool has_transfers_ = false;
  bool has_commands_ = false;
  // Kept only for their capacity.
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace mxflow::runtime
