// Handing out a few places to many threads.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include "runtime/engine/threads/forks.h"
#include "runtime/engine/threads/interruption.h"

namespace mxflow::runtime {

// First come, first served, so that no thread starves. In a forked child all places are free.
class Turnstile {
 public:
  explicit Turnstile(int places);

  // Holds a place for as long as it lives.
  class Turn {
   public:
    // Waits for a place, unless the options end that.
    Turn(Turnstile& turnstile, const RunOptions& options) : turnstile_(turnstile), place_(turnstile.take(options)) {}
    ~Turn() {
      if (fork_depth_ == fork_depth()) turnstile_.give_back(place_);
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    // From 0. A lone thread always gets the same one, whose caches are warm.
    int place() const { return place_; }

   private:
    Turnstile& turnstile_;
    int place_;
    int fork_depth_ = fork_depth();
  };

 private:
  int take(const RunOptions& options);
  void wait_in_line(std::unique_lock<std::mutex>& lock, const RunOptions& options);
  void give_back(int place);
  void free_all();
  void forget_parent();

  int places_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<int> free_;
  std::list<int> line_;  // Only the entries' order counts.
  AfterFork after_fork_{[this] { forget_parent(); }};
};

}  // namespace mxflow::runtime
