// The thread pool, and the count of processors that sizes it.
#include <filesystem>

#include "dfp-format/platform/linux/cgroups.h"
#include "runtime/engine/threads/thread_pool.h"
#include "tests/support/harness.h"

namespace mxflow::runtime {
namespace {

TEST(ThreadPool, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 5, 9}) {
    ThreadPool pool(threads);
    for (int job = 0; job < 2000; ++job) {
      std::vector<int> runs(job % 37);
      std::vector<int> by_thread(threads);
      pool.for_each(std::ssize(runs), [&](int64_t index, int thread) {
        ++runs[index];
        ++by_thread.at(thread);
      });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  }
}

TEST(ThreadPool, HandsATasksErrorToTheCallerAndGoesOn) {
  ThreadPool pool(3);
  for (int job = 0; job < 200; ++job) {
    const auto task = [&](int64_t index, int) {
      if (index % 8 == job % 8) throw Error(ErrorKind::kResource, "late");
    };
    EXPECT_THROW(pool.for_each(32, task), Error);
    std::atomic<int> runs = 0;
    pool.for_each(32, [&](int64_t, int) { ++runs; });
    ASSERT_EQ(runs, 32);
  }
}

TEST(ThreadPool, WorksWithGuestsThatComeOrNot) {
  ThreadPool pool(3, ThreadPool::Workers::kGuests);
  for (int frame = 0; frame < 20; ++frame) {
    pool.admit();
    std::vector<int> threads(6, -1);
    pool.for_each(6, [&](int64_t index, int thread) { threads[index] = thread; });
    EXPECT_EQ(threads, std::vector<int>(6, 0));

    std::thread guest([&] { pool.serve(2); });
    std::atomic<int> seen = 0;
    pool.for_each(3, [&](int64_t, int thread) {
      for (seen |= 1 << thread; seen != 0b101;) std::this_thread::yield();
    });
    pool.dismiss();
    guest.join();
    pool.serve(1);  // Too late, so it returns.
  }
}

// Each task waits for the other to start, so the job ends only if a second thread joins it.
TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(2);
  for (int job = 0; job < 3; ++job) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::atomic<int> started = 0;
    std::atomic<int> threads_seen = 0;
    pool.for_each(2, [&](int64_t, int thread) {
      threads_seen |= 1 << thread;
      ++started;
      while (started < 2) std::this_thread::yield();
    });
    EXPECT_EQ(threads_seen, 0b11);
  }
}

#ifdef __linux__
std::optional<int> quota_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const test::TemporaryFolder root;
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, contents);
  }
  return platform::cgroup_processors(root.path());
}

TEST(Processors, TakesTheTightestQuotaOfCgroupV2) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "50000 100000\n"}}), 1);
}

TEST(Processors, ReadsCgroupV1InsideAContainer) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/123\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(Processors, HasNoQuotaWithoutALimit) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "4:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}
#endif

}  // namespace
}  // namespace mxflow::runtime
