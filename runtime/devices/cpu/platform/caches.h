// The size of the cache by which work is blocked.
#pragma once

#include <cstdint>

namespace mxflow::runtime::cpu {

// Of one core. It is 512 KiB where the system does not tell.
int64_t level2_cache_bytes();

}  // namespace mxflow::runtime::cpu
