// The sizes of one core's data caches.
#include "runtime/devices/cpu/caches.h"

#include <unistd.h>

namespace mxflow::runtime::cpu {

Caches read_caches() {
  Caches caches;
#ifdef _SC_LEVEL1_DCACHE_SIZE
  if (const int64_t size = sysconf(_SC_LEVEL1_DCACHE_SIZE); size > 0) caches.level1 = size;
  if (const int64_t size = sysconf(_SC_LEVEL2_CACHE_SIZE); size > 0) caches.level2 = size;
#endif
  return caches;
}

}  // namespace mxflow::runtime::cpu
