// The threads that share the work of one stream's kernels.
#include "runtime/engine/threads/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <system_error>
#include <utility>

#include "dfp-format/base/fail.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {
namespace {

using namespace std::chrono_literals;

// Waking a sleeper takes tens of microseconds, as long as a small layer, so workers stay up across gaps like that.
constexpr auto kSpinTime = 500us;
// After this long a spinning thread gives way, in case the thread that it waits for needs its core.
constexpr auto kYieldTime = 20us;
// A worker stops looking for tasks after so many shares in a row that had none.
constexpr int kMostEmptyShares = 4;

void pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until `done()`, or gives up after `limit` and returns false.
template <class Done>
bool spin(const Done& done, std::chrono::steady_clock::duration limit) {
  if (done()) return true;
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    for (int turn = 0; turn < 32; ++turn) {
      pause();
      if (done()) return true;
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > limit) return false;
    if (waited > kYieldTime) std::this_thread::yield();
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads, Workers workers) : shares_(threads), fork_depth_(fork_depth()) {
  if (workers == Workers::kGuests) return;
  workers_.reserve(threads - 1);
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::exception& error) {
    stop();
    fail(ErrorKind::kResource, "cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  if (fork_depth_ != fork_depth()) {
    // Joining the parent's threads, or destroying what they wait on, would hang.
    for (std::thread& worker : workers_) std::construct_at(&worker);
    std::construct_at(&wake_);
    return;
  }
  dismiss();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dismiss() {
  stopping_ = true;
  announce();
}

void ThreadPool::announce() {
  ++jobs_;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  wake_.notify_all();
}

void ThreadPool::run(int64_t count, const void* context, Function function) {
  if (fork_depth_ != fork_depth()) {
    for (int64_t index = 0; index < count; ++index) function(context, index, 0);
    return;
  }
  context_ = context;
  function_ = function;
  deadline_ = dfp::LimitScope::deadline();
  first_ += std::exchange(count_, count);
  const int crew = static_cast<int>(std::min<int64_t>(count, threads()));
  crew_.store(crew, std::memory_order_release);
  announce();
  take_tasks(crew, 0);
  // Every task is taken now. A worker that joins from here on finds the job closed, and touches nothing of it.
  crew_ = 0;
  for (int thread = 1; thread < crew; ++thread) {
    spin([&] { return !shares_[thread].is_busy; }, std::chrono::steady_clock::duration::max());
  }
  if (!has_failed_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(error_, nullptr));
}

// Returns whether any task was left in it.
bool ThreadPool::take_share(int owner, int crew, int thread) {
  const uint64_t begin = first_ + count_ * owner / crew;
  const uint64_t end = first_ + count_ * (owner + 1) / crew;
  std::atomic<uint64_t>& next = shares_[owner].next;
  bool has_taken = false;
  for (uint64_t seen = next.load(std::memory_order_relaxed); seen < end && !has_failed_;) {
    const uint64_t task = std::max(seen, begin);
    if (!next.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed)) continue;
    function_(context_, static_cast<int64_t>(task - first_), thread);
    seen = task + 1;
    has_taken = true;
  }
  return has_taken;
}

// The caller looks at every share, since its owner may be asleep.
void ThreadPool::take_tasks(int crew, int thread) try {
  take_share(thread, crew, thread);
  for (int other = 1; thread == 0 && other < crew; ++other) __builtin_prefetch(&shares_[other]);
  for (int offset = 1, empty = 0; offset < crew && (thread == 0 || empty < kMostEmptyShares); ++offset) {
    empty = take_share((thread + offset) % crew, crew, thread) ? 0 : empty + 1;
  }
} catch (...) {
  if (!has_failed_.exchange(true)) error_ = std::current_exception();
}

void ThreadPool::await_job(uint64_t seen) {
  const auto announced = [&] { return jobs_ != seen; };
  if (spin(announced, kSpinTime)) return;
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, announced);
  --sleepers_;
}

void ThreadPool::serve(int thread) {
  for (uint64_t seen = 0;;) {
    await_job(seen);
    seen = jobs_;
    if (stopping_) return;
    if (thread >= crew_.load(std::memory_order_relaxed)) continue;
    shares_[thread].is_busy = true;
    if (const int crew = crew_; thread < crew) {
      const dfp::LimitScope scope(deadline_);
      take_tasks(crew, thread);
    }
    shares_[thread].is_busy.store(false, std::memory_order_release);
  }
}

}  // namespace mxflow::runtime
