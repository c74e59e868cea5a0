// How many processors this process may keep busy.
#pragma once

#include <optional>
#include <string>

namespace mxflow::runtime {

// The least of its affinity mask's size and its cgroup's CPU quota.
int available_processors();

// The tightest CPU quota on the process's cgroup and its ancestors, in processors, rounded up. It reads
// proc/self/cgroup and sys/fs/cgroup below `root`, in the layouts of cgroup v2 and v1.
std::optional<int> cgroup_processors(const std::string& root = "");

}  // namespace mxflow::runtime
