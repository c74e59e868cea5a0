// Going on in a forked child.
#include "runtime/engine/threads/forks.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "dfp-format/platform/process.h"

namespace mxflow::runtime {
namespace {

struct Forks {
  std::atomic<int> depth = 0;
  std::shared_mutex barriers;  // A fork takes it alone.
  std::mutex listing;
  std::list<std::function<void()>> menders;
};

// It is never destroyed, since sessions may outlive the statics.
Forks& forks() {
  static auto& all = *new Forks;
  return all;
}

thread_local int own_barriers = 0;

void before_fork() {
  if (own_barriers == 0) forks().barriers.lock();
  forks().listing.lock();
}

void in_parent() {
  forks().listing.unlock();
  if (own_barriers == 0) forks().barriers.unlock();
}

void in_child() {
  ++forks().depth;
  std::construct_at(&forks().listing);
  std::construct_at(&forks().barriers);
  if (own_barriers > 0) forks().barriers.lock_shared();
  for (const std::function<void()>& mend : forks().menders) mend();
}

// At load, since a fork could meet the first use halfway.
[[maybe_unused]] const bool kRegistered =
    (forks(), platform::call_around_forks(before_fork, in_parent, in_child), true);

}  // namespace

int fork_depth() { return forks().depth; }

ForkBarrier::ForkBarrier() {
  if (own_barriers++ == 0) forks().barriers.lock_shared();
}

ForkBarrier::~ForkBarrier() {
  if (--own_barriers == 0) forks().barriers.unlock_shared();
}

AfterFork::AfterFork(std::function<void()> mend) {
  const std::lock_guard lock(forks().listing);
  entry_ = forks().menders.insert(forks().menders.end(), std::move(mend));
}

AfterFork::~AfterFork() {
  const std::lock_guard lock(forks().listing);
  forks().menders.erase(entry_);
}

}  // namespace mxflow::runtime
