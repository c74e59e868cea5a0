// The limits that a container sets.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mxflow::platform {

// The least quota of the process's cgroups and those above them, rounded up.
// `root` stands in front of the paths in /proc and /sys.
std::optional<int> cgroup_processors(const std::string& root = "");
// How many of the machine's bytes of memory and of swap space they allow in all.
uint64_t memory_within_cgroups(uint64_t physical, uint64_t swap, const std::string& root = "");

}  // namespace mxflow::platform
