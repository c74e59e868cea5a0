// Running frames on all of a session's streams, and timing them.
#include "tools/mxrun/benchmark.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <latch>
#include <thread>

#include "dfp-format/fail.h"
#include "tools/mxrun/progress.h"

namespace mxflow::tools {
namespace {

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

// What one stream measured.
struct Tally {
  LatencyHistogram latencies;
  Clock::time_point first_start = Clock::time_point::max();
  Clock::time_point last_end = Clock::time_point::min();
  int64_t last_frame = -1;
};

}  // namespace

Benchmark::Benchmark(Session& session, std::span<const TensorView> inputs)
    : session_(session), inputs_(inputs), outputs_(session.streams()) {}

void Benchmark::warm_up(int64_t frames) {
  if (frames == 0) return;
  const int streams = session_.streams();
  const int64_t total = std::max<int64_t>(frames, streams);
  ProgressBar progress("warming up", total);
  side_by_side(streams, [&](int index, const std::atomic<bool>& failed) {
    for (int64_t frame = index; frame < total && !failed; frame += streams) {
      session_.stream(index).run(inputs_, outputs_[index]);
      progress.advance();
    }
  });
}

Measurement Benchmark::measure(int64_t frames, const std::function<void(const FrameRun&)>& on_frame) {
  std::vector<Tally> tallies(session_.streams());
  std::atomic<int64_t> next = 0;
  ProgressBar progress("running", frames);
  side_by_side(session_.streams(), [&](int index, const std::atomic<bool>& failed) {
    Stream& stream = session_.stream(index);
    Tally& tally = tallies[index];
    for (int64_t frame = next++; frame < frames && !failed; frame = next++) {
      const Clock::time_point start = Clock::now();
      stream.run(inputs_, outputs_[index]);
      const Clock::time_point end = Clock::now();
      tally.latencies.add(end - start);
      tally.first_start = std::min(tally.first_start, start);
      tally.last_end = end;
      tally.last_frame = frame;
      if (on_frame) on_frame({index, frame, start, end});
      progress.advance();
    }
  });

  Measurement measurement{.frames = frames};
  Tally all;
  for (size_t index = 0; index < tallies.size(); ++index) {
    all.latencies.merge(tallies[index].latencies);
    all.first_start = std::min(all.first_start, tallies[index].first_start);
    all.last_end = std::max(all.last_end, tallies[index].last_end);
    if (tallies[index].last_frame == frames - 1) measurement.outputs.swap(outputs_[index]);
  }
  measurement.seconds = milliseconds(std::max(all.last_end - all.first_start, Clock::duration(1))) / 1e3;
  measurement.latency = all.latencies.summary();
  return measurement;
}

// getrusage would not do: its figure includes the peak of the parent that forked this process.
std::optional<double> peak_memory_mb() {
  constexpr std::string_view kKey = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kKey)) return std::strtod(line.c_str() + kKey.size(), nullptr) / 1024;
  }
  return std::nullopt;
}

}  // namespace mxflow::tools
