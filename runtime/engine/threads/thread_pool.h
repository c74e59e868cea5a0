// The threads that share the work of one stream's kernels.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "dfp-format/base/limits.h"

namespace mxflow::runtime {

// Workers spin briefly between jobs and then sleep, so an idle pool uses no CPU. One thread at a time hands it jobs.
//
// To start a job the caller writes one cache line. A worker writes only its own line, unless it helps a neighbour, and
// one for which there is no task writes nothing. All that grows with the threads is the caller's look at each line.
class ThreadPool {
 public:
  // Whether it starts its workers, or another pool's threads come as guests.
  enum class Workers { kOwn, kGuests };

  // `threads` includes the caller, which takes part in every job.
  explicit ThreadPool(int threads, Workers workers = Workers::kOwn);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return static_cast<int>(shares_.size()); }
  // It grows with each job that was offered to the workers.
  uint64_t announcements() const { return jobs_; }

  // For guests. After `admit`, and until `dismiss`, one thread may `serve` under each number from 1. It may come late,
  // or never. All must have returned before the next `admit`.
  void admit() { stopping_ = false; }
  void serve(int thread);
  void dismiss();

  // Calls `task(index, thread)` for each index in [0, count), and returns when all are done. If one throws, as at the
  // caller's deadline, the rest are dropped and the caller gets that exception.
  // Thread t starts on the t-th run of indices, so that it meets the data that it wrote in the layer before, and then
  // helps the others. The caller never waits for a worker that has not woken up.
  template <class Task>
  void for_each(int64_t count, const Task& task) {
    if (count <= 1 || threads() == 1) {
      for (int64_t index = 0; index < count; ++index) task(index, 0);
      return;
    }
    run(count, &task,
        [](const void* context, int64_t index, int thread) { (*static_cast<const Task*>(context))(index, thread); });
  }

 private:
  using Function = void (*)(const void* context, int64_t index, int thread);

  struct alignas(64) Share {
    // Tasks are numbered on from job to job, so whatever an earlier job left here lies before this one's share.
    std::atomic<uint64_t> next{0};
    std::atomic<bool> is_busy{false};  // Whether its thread may be using the job.
  };

  void run(int64_t count, const void* context, Function function);
  bool take_share(int owner, int crew, int thread);
  void take_tasks(int crew, int thread);
  void await_job(uint64_t seen);
  void announce();
  void stop();

  std::vector<Share> shares_;
  int fork_depth_;                             // A forked child has none of the workers, and does every task itself.
  alignas(64) std::atomic<uint64_t> jobs_{0};  // How many were announced.
  std::atomic<int> crew_{0};                   // The threads before this one may join the job. 0 once it is closed.
  std::atomic<bool> stopping_{false};
  std::atomic<bool> has_failed_{false};
  uint64_t first_ = 0;  // The number of the job's first task.
  int64_t count_ = 0;
  const void* context_ = nullptr;
  Function function_ = nullptr;
  dfp::Deadline deadline_;
  alignas(64) std::atomic<int> sleepers_{0};
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

}  // namespace mxflow::runtime
