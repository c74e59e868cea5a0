// The sizes of one core's data caches, which decide how work is blocked.
#pragma once

#include <cstdint>

namespace mxflow::runtime::cpu {

// In bytes. The defaults are for a system that does not tell.
struct Caches {
  int64_t level1 = int64_t{32} << 10;
  int64_t level2 = int64_t{512} << 10;
};

Caches read_caches();

}  // namespace mxflow::runtime::cpu
