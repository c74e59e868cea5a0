// Running frames on all of a session's streams, and timing them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/mxrun/latency.h"

namespace mxflow::tools {

using Clock = std::chrono::steady_clock;

inline double milliseconds(Clock::duration time) { return std::chrono::duration<double, std::milli>(time).count(); }

struct FrameRun {
  int stream;
  int64_t frame;
  Clock::time_point start;
  Clock::time_point end;
};

struct Measurement {
  int64_t frames = 0;
  double seconds = 0;  // From the start of the first frame to the end of the last.
  LatencySummary latency;
  std::vector<Tensor> outputs;  // Of the last frame.

  double fps() const { return static_cast<double>(frames) / seconds; }
};

// Drives each stream from a thread of its own. The session and the inputs must outlive it.
class Benchmark {
 public:
  Benchmark(Session& session, std::span<const TensorView> inputs);

  // Spreads untimed frames over the streams. Unless `frames` is 0, each stream gets at least one.
  void warm_up(int64_t frames);

  // The streams start together, and each takes the next frame as soon as it is free. `frames` is at least 1.
  // `on_frame`, if any, is called after each frame on its stream's thread.
  Measurement measure(int64_t frames, const std::function<void(const FrameRun&)>& on_frame = {});

 private:
  Session& session_;
  std::span<const TensorView> inputs_;
  std::vector<std::vector<Tensor>> outputs_;  // Of each stream. They are kept, so that timed frames need not allocate.
};

// The most memory that the process has had resident, in MiB. Absent if /proc does not tell.
std::optional<double> peak_memory_mb();

}  // namespace mxflow::tools
