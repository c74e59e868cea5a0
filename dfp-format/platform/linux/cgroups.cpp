// The limits that a container sets.
#include "dfp-format/platform/linux/cgroups.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>

namespace mxflow::platform {
namespace {

// An unlimited quota is spelt "max" in v2, which fails to parse as a number, and -1 in v1.
std::optional<int> quota_in(const std::string& folder, bool is_v2) {
  double quota = 0;
  double period = 0;
  if (is_v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min(std::ceil(quota / period), double{CPU_SETSIZE}));
}

// No limit is spelt "max", which is no number.
std::optional<uint64_t> bytes_in(const std::string& file) {
  uint64_t bytes = 0;
  return std::ifstream(file) >> bytes ? std::optional(bytes) : std::nullopt;
}

std::optional<uint64_t> memory_in(const std::string& folder, bool is_v2) {
  return bytes_in(folder + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes"));
}

// v2 limits swap space by itself, and v1 together with memory.
std::optional<uint64_t> swap_in(const std::string& folder, bool is_v2) {
  return is_v2 ? bytes_in(folder + "/memory.swap.max") : std::nullopt;
}

std::optional<uint64_t> memory_and_swap_in(const std::string& folder, bool is_v2) {
  return is_v2 ? std::nullopt : bytes_in(folder + "/memory.memsw.limit_in_bytes");
}

template <class T>
std::optional<T> least_in_cgroups(const std::string& root, const std::string& controller,
                                  std::optional<T> (*read)(const std::string&, bool)) {
  std::optional<T> least;
  const std::string listed = "," + controller + ",";
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "id:controllers:path", and v2's has no controllers.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && fmt::format(",{},", controllers).find(listed) == std::string::npos) continue;
    const std::string mount = fmt::format("{}/sys/fs/cgroup/{}", root, is_v2 ? "" : controller);
    while (true) {
      const std::optional<T> quota = read(mount + path, is_v2);
      if (quota && (!least || *quota < *least)) least = quota;
      const size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return least;
}

}  // namespace

std::optional<int> cgroup_processors(const std::string& root) { return least_in_cgroups(root, "cpu", quota_in); }

uint64_t memory_within_cgroups(uint64_t physical, uint64_t swap, const std::string& root) {
  const auto within = [&](uint64_t bytes, std::optional<uint64_t> (*read)(const std::string&, bool)) {
    return std::min(bytes, least_in_cgroups(root, "memory", read).value_or(bytes));
  };
  return within(within(physical, memory_in) + within(swap, swap_in), memory_and_swap_in);
}

}  // namespace mxflow::platform
