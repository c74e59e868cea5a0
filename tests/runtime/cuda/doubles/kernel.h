// How a compiled module describes each of its kernels to the double of the driver. Kernels see no standard header.
#pragma once

namespace cuda_double {

inline constexpr unsigned kMostThreads = 1024;
// Not a multiple of a page, or the tops of all stacks would compete for the same lines of the cache.
inline constexpr unsigned kStackBytes = 64 * 1024 + 320;

struct Extent {
  unsigned x, y, z;
};

struct Launch {
  Extent grid, block;
  const char* parameters;
  char* stacks;  // One for each thread of a block.
};

struct Parameter {
  unsigned offset, bytes;
  bool is_pointer;
};

// Exported as cuda_double_kernel_NAME.
struct Kernel {
  unsigned most_threads;
  unsigned parameter_count;
  Parameter parameters[64];
  const char* (*run)(const Launch&);  // Returns what the kernel did wrong, or null.
};

}  // namespace cuda_double
