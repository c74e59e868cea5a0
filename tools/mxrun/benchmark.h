// Running frames on all of a session's streams, and timing them.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/inputs/inputs.h"
#include "tools/mxrun/feedback.h"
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
  double seconds = 0;  // From the start of the first frame to the end of the last, less the time spent on files.
  LatencySummary latency;
  std::vector<Tensor> outputs;  // Of the last frame, unless the inputs came from folders.

  double fps() const { return static_cast<double>(frames) / seconds; }
};

struct FrameObservers {
  // Called after each frame, on its stream's thread.
  std::function<void(const FrameRun&)> on_frame;
  // Called once for each file of a folder of inputs, in order, with its index. No frame runs meanwhile.
  std::function<void(size_t, const std::vector<Tensor>&)> on_file;
};

// Drives each stream from a thread of its own. What it is given must outlive it. Feedback needs a single stream.
class Benchmark {
 public:
  Benchmark(Session& session, Inputs& inputs, Feedback& feedback);

  // Spreads untimed runs of the first frame over the streams. Unless `frames` is 0, each stream gets at least one.
  void warm_up(int64_t frames);

  // The streams start together, and each takes the next frame as soon as it is free. `frames` is at least 1. A frame's
  // number seeds its random operators. After a folder's last file comes the first again, with the first state.
  Measurement measure(int64_t frames, const FrameObservers& observers);
  // The same for several models at once, without folders. One that is done runs on, untimed, until all are.
  static std::vector<Measurement> measure_together(std::span<Benchmark> models, int64_t frames);

 private:
  class Timing;
  // A frame's tensors. The outputs are kept for another frame, which then need not allocate.
  struct Slot {
    FrameInputs tensors;
    std::vector<TensorView> inputs;
    std::vector<Tensor> outputs;
    int64_t finished = -1;  // The frame that the outputs are of.
  };

  void run_folders(int64_t frames, Timing& timing, const FrameObservers& observers);
  // Reads frames from `first` on into the slots. Stops early at an error, which it leaves in `error`.
  int64_t read_batch(int64_t first, int64_t frames, std::exception_ptr& error);
  void run_frames(int64_t first, int64_t end, Timing& timing, const FrameObservers& observers);
  FrameRun run_frame(int stream, int64_t frame, Slot& slot);

  Session& session_;
  Inputs& inputs_;
  Feedback& feedback_;
  int64_t files_;                            // In each folder of inputs; 0 if there is none.
  std::vector<Slot> slots_;                  // One for each stream or, with folders, for each frame of a batch.
  std::optional<size_t> most_output_bytes_;  // Of any frame from a folder so far.
};

// Runs `body`. An error from it names the first file, if the inputs come from folders.
void as_first_frame(const Inputs& inputs, const Feedback& feedback, const std::function<void()>& body);

// The most memory that the process has had resident, in MiB. Absent if /proc does not tell.
std::optional<double> peak_memory_mb();

}  // namespace mxflow::tools
