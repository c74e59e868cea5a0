// The size of the cache by which work is blocked.
#include "runtime/devices/cpu/platform/caches.h"

#include <cpuinfo.h>

namespace mxflow::runtime::cpu {

int64_t level2_cache_bytes() {
  const cpuinfo_cache* cache = cpuinfo_initialize() ? cpuinfo_get_l2_cache(0) : nullptr;
  return cache != nullptr && cache->size > 0 ? cache->size : int64_t{512} << 10;
}

}  // namespace mxflow::runtime::cpu
