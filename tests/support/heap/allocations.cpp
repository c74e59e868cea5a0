// The `operator new` of the tests that watch allocations.
#include "tests/support/heap/allocations.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace mxflow::test {
namespace {

std::atomic<int64_t> count = 0;
thread_local int64_t countdown = 0;

}  // namespace

int64_t allocations() { return count; }

int64_t& failure_countdown() { return countdown; }

bool is_failure_due() {
  if (countdown == 0) return false;
  return --countdown == 0;
}

}  // namespace mxflow::test

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  // A stronger order would synchronise the threads, and hide their races from ThreadSanitizer.
  mxflow::test::count.fetch_add(1, std::memory_order_relaxed);
  return mxflow::test::is_failure_due() ? nullptr : std::malloc(std::max<size_t>(size, 1));
}
void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
