// The processors and the memory that this process may use, and the clock.
#include "dfp-format/platform/machine.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <thread>

#include "dfp-format/platform/linux/cgroups.h"

namespace mxflow::platform {

int available_processors() {
  cpu_set_t mask;
  const bool has_mask = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int count = has_mask ? CPU_COUNT(&mask) : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(count, cgroup_processors().value_or(count)));
}

uint64_t available_memory() {
  struct sysinfo info{};
  if (sysinfo(&info) != 0) return UINT64_MAX;
  return memory_within_cgroups(uint64_t{info.totalram} * info.mem_unit, uint64_t{info.totalswap} * info.mem_unit);
}

uint64_t physical_memory() { return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

// getrusage would not do: its figure includes the peak of the parent that forked this process.
std::optional<uint64_t> peak_memory() {
  constexpr std::string_view kKey = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kKey)) return std::strtoull(line.c_str() + kKey.size(), nullptr, 10) << 10;
  }
  return std::nullopt;
}

int64_t coarse_time_ms() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

int64_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#else
  return 0;
#endif
}

#ifdef __x86_64__
// ARCH_GET_XCOMP_SUPP and ARCH_REQ_XCOMP_PERM, which headers before Linux 5.16 lack.
constexpr int kGetSupportedStates = 0x1021;
constexpr int kRequestState = 0x1023;
// The numbers of the state components, which are their bits in XCR0.
constexpr int64_t kTileConfiguration = 17;
constexpr int64_t kTileData = 18;

bool supports_tiles() {
  constexpr uint64_t kStates = 1U << kTileConfiguration | 1U << kTileData;
  uint64_t states = 0;
  return syscall(SYS_arch_prctl, kGetSupportedStates, &states) == 0 && (states & kStates) == kStates;
}

bool request_tiles() { return syscall(SYS_arch_prctl, kRequestState, kTileData) == 0; }
#else
bool supports_tiles() { return false; }

bool request_tiles() { return false; }
#endif

#ifdef __aarch64__
bool has_neon_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool has_neon_i8mm() {
  constexpr uint64_t kI8mm = 1U << 13;  // HWCAP2_I8MM, which a wheel's old glibc lacks.
  return (getauxval(AT_HWCAP2) & kI8mm) != 0;
}
#else
bool has_neon_dot() { return false; }

bool has_neon_i8mm() { return false; }
#endif

}  // namespace mxflow::platform
