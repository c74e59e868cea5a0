// What one job of the thread pool costs beyond its work, for each number of threads up to the processors'.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "dfp-format/platform/machine.h"
#include "runtime/engine/threads/thread_pool.h"

namespace {

using Clock = std::chrono::steady_clock;

// A chain of dependent steps that takes a few microseconds, so that every worker has time to join.
void work() {
  uint64_t value = 1;
  for (int step = 0; step < 4000; ++step) {
    value *= value + 3;
    asm volatile("" : "+r"(value));
  }
}

// The median over batches, in nanoseconds, of a job with one task for each thread.
double time_job(int threads) {
  constexpr int kJobs = 200;
  mxflow::runtime::ThreadPool pool(threads);
  std::vector<double> batches(301);
  for (double& batch : batches) {
    const Clock::time_point start = Clock::now();
    for (int job = 0; job < kJobs; ++job) pool.for_each(threads, [](int64_t, int) { work(); });
    batch = std::chrono::duration<double, std::nano>(Clock::now() - start).count() / kJobs;
  }
  std::ranges::sort(batches);
  return batches[batches.size() / 2];
}

}  // namespace

int main() {
  const int most = mxflow::platform::available_processors();
  fmt::print("threads  ns for a job, beyond its task\n");
  for (int threads = 2; threads / 2 < most; threads *= 2) {
    const int count = std::min(threads, most);
    fmt::print("{:7}  {:.0f}\n", count, time_job(count) - time_job(1));
  }
}
