// Running frames on all of a session's streams, and timing them.
#include "tools/mxrun/benchmark.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <thread>
#include <utility>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/machine.h"
#include "tools/cli/progress.h"

namespace mxflow::tools {
namespace {

// Several streams run a folder in batches, between which files are read and written. A batch is long enough that the
// streams rarely wait for its last frame, unless its tensors would take too much memory.
constexpr int64_t kBatchFramesPerStream = 32;
constexpr size_t kBatchBytes = size_t{64} << 20;

// Calls `work(index, failed)` for each index at once, the first on this thread, and then throws any error.
// `failed` turns true when the others should stop.
void side_by_side(int count, const std::function<void(int, const std::atomic<bool>&)>& work) {
  std::atomic<bool> failed = false;
  std::vector<std::exception_ptr> errors(count);
  std::latch ready(count);
  const auto task = [&](int index) {
    ready.arrive_and_wait();
    try {
      work(index, failed);
    } catch (...) {
      errors[index] = std::current_exception();
      failed = true;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    try {
      for (int index = 1; index < count; ++index) threads.emplace_back(task, index);
    } catch (const std::exception& error) {
      failed = true;
      ready.count_down(count - static_cast<int>(threads.size()));
      fail(ErrorKind::kResource, "cannot start a thread for each of {} streams: {}", count, error.what());
    }
    task(0);
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

size_t bytes_of(const FrameInputs& tensors) {
  size_t bytes = 0;
  for (const std::shared_ptr<const Tensor>& tensor : tensors) bytes += tensor->bytes().size();
  return bytes;
}

size_t bytes_of(const std::vector<Tensor>& tensors) {
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes().size();
  return bytes;
}

}  // namespace

// Adds up the stretches in which frames run. Each stream's thread may call `add` for that stream at any time.
class Benchmark::Timing {
 public:
  Timing(int streams, int64_t frames, ProgressBar& progress)
      : tallies_(streams), frames_(frames), progress_(progress) {}

  void add(const FrameRun& run) {
    Tally& tally = tallies_[run.stream];
    tally.latencies.add(run.end - run.start);
    tally.first_start = std::min(tally.first_start, run.start);
    tally.last_end = run.end;
    progress_.advance();
  }

  // A stretch has at least one frame.
  void end_stretch() {
    Clock::time_point start = Clock::time_point::max();
    Clock::time_point end = Clock::time_point::min();
    for (Tally& tally : tallies_) {
      start = std::min(start, std::exchange(tally.first_start, Clock::time_point::max()));
      end = std::max(end, tally.last_end);
    }
    elapsed_ += std::max(end - start, Clock::duration(1));
  }

  Measurement measurement() const {
    LatencyHistogram latencies;
    for (const Tally& tally : tallies_) latencies.merge(tally.latencies);
    return {.frames = frames_, .seconds = milliseconds(elapsed_) / 1e3, .latency = latencies.summary()};
  }

 private:
  struct Tally {
    LatencyHistogram latencies;
    Clock::time_point first_start = Clock::time_point::max();
    Clock::time_point last_end = Clock::time_point::min();
  };

  std::vector<Tally> tallies_;
  int64_t frames_;
  Clock::duration elapsed_{};
  ProgressBar& progress_;
};

Benchmark::Benchmark(Session& session, Inputs& inputs, Feedback& feedback)
    : session_(session),
      inputs_(inputs),
      feedback_(feedback),
      files_(static_cast<int64_t>(inputs.file_names().size())),
      slots_(session.streams()) {
  for (Slot& slot : slots_) {
    slot.tensors = inputs.frame(0);
    slot.inputs = views_of(slot.tensors);
  }
}

void Benchmark::warm_up(int64_t frames) {
  if (frames == 0) return;
  const int streams = session_.streams();
  const int64_t total = std::max<int64_t>(frames, streams);
  ProgressBar progress("warming up", total);
  side_by_side(streams, [&](int index, const std::atomic<bool>& failed) {
    for (int64_t frame = index; frame < total && !failed; frame += streams) {
      as_first_frame(inputs_, feedback_,
                     [&] { session_.stream(index).run(slots_[index].inputs, slots_[index].outputs); });
      progress.advance();
    }
  });
}

Measurement Benchmark::measure(int64_t frames, const FrameObservers& observers) {
  ProgressBar progress("running", frames);
  Timing timing(session_.streams(), frames, progress);
  if (files_ > 0) {
    run_folders(frames, timing, observers);
    return timing.measurement();
  }
  run_frames(0, frames, timing, observers);
  Measurement measurement = timing.measurement();
  for (Slot& slot : slots_) {
    if (slot.finished == frames - 1) measurement.outputs.swap(slot.outputs);
  }
  feedback_.copy_out(measurement.outputs);
  return measurement;
}

std::vector<Measurement> Benchmark::measure_together(std::span<Benchmark> models, int64_t frames) {
  std::vector<Measurement> measurements(models.size());
  std::atomic<size_t> unfinished = models.size();
  ProgressBar progress("running", frames * std::ssize(models));
  side_by_side(static_cast<int>(models.size()), [&](int index, const std::atomic<bool>& failed) {
    Benchmark& model = models[index];
    Timing timing(model.session_.streams(), frames, progress);
    model.run_frames(0, frames, timing, {});
    measurements[index] = timing.measurement();
    --unfinished;
    side_by_side(model.session_.streams(), [&](int stream, const std::atomic<bool>& /*failed*/) {
      while (unfinished > 0 && !failed) model.run_frame(stream, frames, model.slots_[stream]);
    });
  });
  return measurements;
}

// An error waits until the frames before it have been handed over.
void Benchmark::run_folders(int64_t frames, Timing& timing, const FrameObservers& observers) {
  for (int64_t first = 0; first < frames;) {
    std::exception_ptr error;
    const int64_t end = read_batch(first, frames, error);
    try {
      if (end > first) run_frames(first, end, timing, observers);
    } catch (const Error&) {
      error = std::current_exception();
    }
    for (int64_t frame = first; frame < end && slots_[frame - first].finished == frame; ++frame) {
      const std::vector<Tensor>& outputs = slots_[frame - first].outputs;
      most_output_bytes_ = std::max(most_output_bytes_.value_or(0), bytes_of(outputs));
      if (frame < files_ && observers.on_file) observers.on_file(frame, outputs);
    }
    if (error) std::rethrow_exception(error);
    first = end;
  }
}

int64_t Benchmark::read_batch(int64_t first, int64_t frames, std::exception_ptr& error) {
  const int64_t least = session_.streams();
  const int64_t most =
      std::min(frames - first, least > 1 && most_output_bytes_ ? least * kBatchFramesPerStream : least);
  for (Slot& slot : slots_) slot.tensors.clear();
  int64_t count = 0;
  try {
    for (size_t bytes = 0; count < most && (count < least || bytes < kBatchBytes); ++count) {
      if (count == std::ssize(slots_)) slots_.emplace_back();
      Slot& slot = slots_[count];
      slot.tensors = inputs_.frame((first + count) % files_);
      slot.inputs = views_of(slot.tensors);
      bytes += bytes_of(slot.tensors) + most_output_bytes_.value_or(0);
    }
  } catch (const Error&) {
    error = std::current_exception();
  }
  slots_.resize(count);
  return first + count;
}

void Benchmark::run_frames(int64_t first, int64_t end, Timing& timing, const FrameObservers& observers) {
  std::atomic<int64_t> next = first;
  side_by_side(session_.streams(), [&](int stream, const std::atomic<bool>& failed) {
    while (!failed) {
      const int64_t frame = next++;
      if (frame >= end) return;
      const FrameRun run = run_frame(stream, frame, slots_[files_ > 0 ? frame - first : stream]);
      timing.add(run);
      if (observers.on_frame) observers.on_frame(run);
    }
  });
  timing.end_stretch();
}

FrameRun Benchmark::run_frame(int stream, int64_t frame, Slot& slot) {
  FrameRun run{stream, frame};
  const int64_t step = files_ > 0 ? frame % files_ : frame;
  const auto describe = [&] {
    return "frame " + (files_ > 0 ? quote(inputs_.file_names()[step]) : std::to_string(frame));
  };
  with_context(describe, [&] {
    feedback_.choose_inputs(slot.tensors, step == 0, slot.inputs);
    Stream& target = session_.stream(stream);
    target.seed(frame);
    run.start = Clock::now();
    const auto run_it = [&] { target.run(slot.inputs, slot.outputs, {.state = feedback_.state()}); };
    frame == 0 ? feedback_.hint_at_start(inputs_, run_it) : run_it();
    run.end = Clock::now();
  });
  if (frame == 0 || frame < files_) feedback_.copy_out(slot.outputs);
  if (frame == 0) feedback_.check_start(inputs_, slot.outputs);
  slot.finished = frame;
  return run;
}

void as_first_frame(const Inputs& inputs, const Feedback& feedback, const std::function<void()>& body) {
  feedback.hint_at_start(inputs, [&] {
    if (inputs.file_names().empty()) return body();
    with_context([&] { return "frame " + quote(inputs.file_names()[0]); }, body);
  });
}

std::optional<double> peak_memory_mb() {
  const std::optional<uint64_t> bytes = platform::peak_memory();
  return bytes ? std::optional(static_cast<double>(*bytes) / (1 << 20)) : std::nullopt;
}

}  // namespace mxflow::tools
