// The size of the cache by which work is blocked.
#include "runtime/devices/cpu/platform/caches.h"

#include <unistd.h>

namespace mxflow::runtime::cpu {

int64_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const int64_t size = sysconf(_SC_LEVEL2_CACHE_SIZE); size > 0) return size;
#endif
  return int64_t{512} << 10;
}

}  // namespace mxflow::runtime::cpu
