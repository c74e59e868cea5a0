// Handing out a few places to many threads.
#include "runtime/engine/threads/turnstile.h"

#include <memory>
#include <numeric>
#include <utility>

namespace mxflow::runtime {

Turnstile::Turnstile(int places) : places_(places), free_(places) { free_all(); }

void Turnstile::free_all() {
  free_.resize(places_);
  std::iota(free_.rbegin(), free_.rend(), 0);
}

// Another thread may have been halfway through changing these.
void Turnstile::forget_parent() {
  std::construct_at(&mutex_);
  std::construct_at(&changed_);
  std::construct_at(&line_);
  free_all();
}

int Turnstile::take(const RunOptions& options) {
  std::unique_lock lock(mutex_);
  if (free_.empty() || !line_.empty()) wait_in_line(lock, options);
  const int place = free_.back();
  free_.pop_back();
  return place;
}

void Turnstile::wait_in_line(std::unique_lock<std::mutex>& lock, const RunOptions& options) {
  int depth = fork_depth();
  auto entry = line_.emplace(line_.end());
  const auto is_next = [&] { return entry == line_.begin() && !free_.empty(); };
  std::exception_ptr error;
  for (Interruption interruption(options);
       !error && !changed_.wait_for(lock, std::chrono::milliseconds(20), is_next);) {
    lock.unlock();
    try {
      interruption.check();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (std::exchange(depth, fork_depth()) != fork_depth()) entry = line_.emplace(line_.end());  // The poll forked.
  }
  line_.erase(entry);
  changed_.notify_all();
  if (error) std::rethrow_exception(error);
}

void Turnstile::give_back(int place) {
  const std::lock_guard lock(mutex_);
  free_.push_back(place);
  changed_.notify_all();
}

}  // namespace mxflow::runtime
