// Dividing a kernel's work into tasks for the thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

#include "dfp-format/base/limits.h"
#include "runtime/devices/calls.h"
#include "runtime/engine/threads/thread_pool.h"

namespace mxflow::runtime::cpu {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// Part `index` of [0, total), cut into `parts` of nearly one size.
inline Range part_of(int64_t total, int64_t parts, int64_t index) {
  const auto edge = [&](int64_t part) { return static_cast<int64_t>(static_cast<__int128>(total) * part / parts); };
  return {edge(index), edge(index + 1)};
}

// How many tasks to make of work that takes about `cycles`. Several for each thread even out their speeds, but none
// should be much shorter than handing it to another core takes.
inline int64_t task_count(double cycles, int threads) {
  constexpr double kLeastCycles = 4000;
  constexpr int64_t kTasksPerThread = 16;
  if (threads == 1) return 1;
  return static_cast<int64_t>(std::clamp(cycles / kLeastCycles, 1.0, static_cast<double>(kTasksPerThread * threads)));
}

// In cycles. A frame's timeout can end it between rounds.
inline constexpr double kLongestRound = 2e8;

// `items` of equal cost, shared out in runs.
class Tasks {
 public:
  Tasks(int64_t items, double cycles, int threads)
      : items_(items),
        rounds_(static_cast<int64_t>(
            std::clamp(cycles / kLongestRound, 1.0, std::max(static_cast<double>(items) / threads, 1.0)))),
        count_(std::min(items / rounds_, task_count(cycles, threads))) {}

  // Calls `body(range, thread)` for each run.
  template <class Body>
  void run(const Buffers& buffers, const Body& body) const {
    for (int64_t round = 0; round < rounds_; ++round) {
      if (round > 0) dfp::LimitScope::check_time();
      buffers.pool->for_each(count_, [&](int64_t task, int thread) {
        body(part_of(items_, rounds_ * count_, round * count_ + task), thread);
      });
    }
  }

 private:
  int64_t items_;
  int64_t rounds_;
  int64_t count_;  // In a round.
};

// Rows of equal cost, shared out in runs. Where they are too few for the threads or the rounds, each is cut into spans.
class RowTasks {
 public:
  RowTasks(int64_t rows, int64_t width, double cycles, int threads)
      : width_(width),
        spans_(std::clamp<int64_t>(least_spans(cycles, threads) / rows, 1, divide_up(width, kShortestSpan))),
        tasks_(rows * spans_, cycles, threads) {}

  // Calls `body(row, span, thread)` for each span.
  template <class Body>
  void run(const Buffers& buffers, const Body& body) const {
    tasks_.run(buffers, [&](Range range, int thread) {
      for (int64_t index = range.begin; index < range.end; ++index) {
        if (spans_ == 1) {
          body(index, Range{0, width_}, thread);
        } else {
          body(index / spans_, part_of(width_, spans_, index % spans_), thread);
        }
      }
    });
  }

 private:
  static constexpr int64_t kShortestSpan = 128;

  static int64_t least_spans(double cycles, int threads) {
    return std::max(task_count(cycles, threads),
                    static_cast<int64_t>(std::min(threads * cycles / kLongestRound, 1e15)));
  }

  int64_t width_;
  int64_t spans_;
  Tasks tasks_;
};

// An array in a kernel's scratch memory, of which each of `threads` has its own copy. Making one reserves its room. A
// single copy lies in the arena, and any thread may use it.
template <class T>
class ThreadScratch {
 public:
  ThreadScratch(Kernel& kernel, int64_t count, int threads) : is_single_(threads == 1) {
    size_t& bytes = is_single_ ? kernel.scratch_bytes : kernel.thread_bytes;
    offset_ = bytes;
    bytes += round_up(count * static_cast<int64_t>(sizeof(T)), 64);
  }

  T* in(const Buffers& buffers, int thread) const {
    std::byte* first = is_single_ ? buffers.scratch : buffers.thread_scratch + buffers.thread_stride * thread;
    return reinterpret_cast<T*>(first + offset_);
  }

 private:
  bool is_single_;
  size_t offset_;
};

}  // namespace mxflow::runtime::cpu
