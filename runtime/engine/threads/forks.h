// Going on in a forked child, which has its parent's memory at some instant but none of its other threads.
#pragma once

#include <functional>
#include <list>

namespace mxflow::runtime {

// How many forks lie between the process that loaded mxflow and this one.
int fork_depth();

// Makes other threads' forks wait while it lives, so that a child finds the work within it done or not begun. That work
// must end by itself, and must not call the user's code, which may need the thread that forks.
class ForkBarrier {
 public:
  ForkBarrier();
  ~ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
};

// Calls a function in each child, before `fork` returns there. The function must not throw or wait. Make this the last
// member of what it mends, so that it lives only while that is whole.
class AfterFork {
 public:
  explicit AfterFork(std::function<void()> mend);
  ~AfterFork();
  AfterFork(const AfterFork&) = delete;
  AfterFork& operator=(const AfterFork&) = delete;

 private:
  std::list<std::function<void()>>::iterator entry_;
};

}  // namespace mxflow::runtime
