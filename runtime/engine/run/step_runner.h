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
  void run_remotely(const Step& step, const RemoteWork& work);
  RemotePlace resolve(RemotePlace place, ValueId id, int64_t room = 0) const;
  void upload(ValueId id, const RemotePlace& target);
  bool is_being_uploaded(const void* start, size_t bytes) const;
  void await_commands();
  void forget_commands();

  Frame& frame_;
  size_t thread_stride_ = 0;  // Of the segment at hand.
  // In the queue.
  bool has_downloads_ = false;
  bool has_commands_ = false;
  std::vector<std::pair<uintptr_t, uintptr_t>> uploads_;  // Where each one's source starts and ends.
  // Kept only for their capacity.
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<RemotePlace> remote_inputs_;
  std::vector<RemotePlace> remote_outputs_;
};

}  // namespace mxflow::runtime
