// The size of the cache by which work is blocked.
#include "runtime/devices/cpu/platform/caches.h"

#include "dfp-format/platform/machine.h"

namespace mxflow::runtime::cpu {

int64_t level2_cache_bytes() {
  const int64_t size = platform::level2_cache_bytes();
  return size > 0 ? size : int64_t{512} << 10;
}

}  // namespace mxflow::runtime::cpu
