// What is slow to find out about a device, kept between processes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace mxflow::runtime::gpu {

// The folder is MXFLOW_CACHE_DIR, or else `mxflow` in the user's cache, and each device has one in that. An entry that
// is damaged counts as absent, and one that cannot be written is left out.
std::optional<std::string> read_cache(std::string_view device, std::string_view key);
void write_cache(std::string_view device, std::string_view key, std::string_view contents);

}  // namespace mxflow::runtime::gpu
