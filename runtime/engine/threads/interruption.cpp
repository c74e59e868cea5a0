// Heeding a frame's RunOptions.
#include "runtime/engine/threads/interruption.h"

namespace mxflow::runtime {
namespace {

// A poll may have to wait for a lock, such as Python's, so it is rare.
constexpr int64_t kPollMs = 100;

}  // namespace

Interruption::Interruption(const RunOptions& options)
    : options_(options.poll || options.stop.stop_possible() ? &options : nullptr),
      next_poll_ms_(options.poll ? dfp::coarse_time_ms() + kPollMs : 0) {}

void Interruption::heed() {
  if (options_->stop.stop_requested()) fail(ErrorKind::kCancelled, "the frame was cancelled");
  if (!options_->poll || dfp::coarse_time_ms() < next_poll_ms_) return;
  options_->poll();
  next_poll_ms_ = dfp::coarse_time_ms() + kPollMs;
}

}  // namespace mxflow::runtime
