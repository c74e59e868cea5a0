// The threads that share the work of one stream's kernels.
#include "runtime/engine/threads/thread_pool.h"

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

ThreadPool::ThreadPool(int threads) : shares_(threads), fork_depth_(fork_depth()) {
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
  stopping_ = true;
  announce();
  for (std::thread& worker : workers_) worker.join();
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
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next.store(count * thread / threads(), std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / threads();
  }
  open_ = true;
  announce();
  take_tasks(0);
  // Every task is taken now. A worker that joins from here on finds the job closed, and touches nothing of it.
  open_ = false;
  spin([&] { return joined_ == 0; }, std::chrono::steady_clock::duration::max());
  if (!has_failed_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadPool::take_tasks(int thread) try {
  for (int offset = 0; offset < threads(); ++offset) {
    Share& share = shares_[(thread + offset) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
      if (index < share.end) function_(context_, index, thread);
    }
  }
} catch (...) {
  if (!has_failed_.exchange(true)) error_ = std::current_exception();
  for (Share& share : shares_) share.next.store(share.end, std::memory_order_relaxed);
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
    ++joined_;
    if (open_) {
      const dfp::LimitScope scope(deadline_);
      take_tasks(thread);
    }
    --joined_;
  }
}

}  // namespace mxflow::runtime
