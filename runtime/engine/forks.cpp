// Telling that the process has forked.
#include "runtime/engine/forks.h"

#include <pthread.h>

#include <atomic>

namespace mxflow::runtime {

int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

}  // namespace mxflow::runtime
