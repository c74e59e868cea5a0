// Counting allocations and making them fail, in a test program that links mxflow_test_heap.
#pragma once

#include <cstdint>

namespace mxflow::test {

// The calls of `operator new` so far, on all threads.
int64_t allocations();

// The allocation that brings it to 0 fails. Each thread has its own.
int64_t& failure_countdown();

// Counts down for one allocation.
bool is_failure_due();

}  // namespace mxflow::test
