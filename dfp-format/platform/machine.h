// The processors and the memory that this process may use, and the clock.
#pragma once

#include <cstdint>
#include <optional>

namespace mxflow::platform {

// By the affinity mask and the cgroups. At least 1.
int available_processors();
// With the swap space, and within the cgroups. Linux grants more, and then kills the process for using it.
uint64_t available_memory();
uint64_t physical_memory();
// The most bytes that this process has had in memory.
std::optional<uint64_t> peak_memory();

// A steady clock that is cheap to read, and moves every few milliseconds.
int64_t coarse_time_ms();

// 0 if it is unknown.
int64_t level2_cache_bytes();

// Whether the system can keep AMX's tiles for a thread, and then asking it to.
bool supports_tiles();
bool request_tiles();
// On Arm, only the system can tell these.
bool has_neon_dot();
bool has_neon_i8mm();

}  // namespace mxflow::platform
