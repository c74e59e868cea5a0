// The processors and the memory that this process may use, and the clock.
#include "dfp-format/platform/machine.h"

#include "dfp-format/platform/windows/system.h"

#include <psapi.h>

#include <bit>
#include <vector>

namespace mxflow::platform {
namespace {

MEMORYSTATUSEX memory_status() {
  MEMORYSTATUSEX status{sizeof status};
  ::GlobalMemoryStatusEx(&status);
  return status;
}

}  // namespace

int available_processors() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  ::GetProcessAffinityMask(::GetCurrentProcess(), &own, &all);
  // There is no mask once the threads span several groups of 64.
  return std::max(1, own != 0 ? std::popcount(own) : static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

// All that may be committed, which is memory and the paging file within a job's limit.
uint64_t available_memory() {
  const uint64_t bytes = memory_status().ullTotalPageFile;
  return bytes > 0 ? bytes : UINT64_MAX;
}

uint64_t physical_memory() { return memory_status().ullTotalPhys; }

std::optional<uint64_t> peak_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  if (::K32GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters) == 0) return std::nullopt;
  return counters.PeakWorkingSetSize;
}

int64_t coarse_time_ms() { return static_cast<int64_t>(::GetTickCount64()); }

int64_t level2_cache_bytes() {
  static const int64_t size = [] {
    DWORD bytes = 0;
    ::GetLogicalProcessorInformation(nullptr, &bytes);
    std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
    if (::GetLogicalProcessorInformation(parts.data(), &bytes) == 0) return DWORD{0};
    const auto found = std::ranges::find_if(
        parts, [](const auto& part) { return part.Relationship == RelationCache && part.Cache.Level == 2; });
    return found != parts.end() ? found->Cache.Size : DWORD{0};
  }();
  return size;
}

// AMX is left unused here, and only x86-64 is built.
bool supports_tiles() { return false; }

bool request_tiles() { return false; }

bool has_neon_dot() { return false; }

bool has_neon_i8mm() { return false; }

}  // namespace mxflow::platform
