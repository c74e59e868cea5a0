// What the parts of the driver's double share. All of it needs the lock that a Call holds.
#pragma once

#include <bit>
#include <memory>
#include <mutex>

#include "tests/runtime/cuda/doubles/device.h"

namespace cuda_double {

// One lock covers the driver and the work that it runs.
std::unique_lock<std::recursive_mutex> lock_driver();

// The value of CUDA_DOUBLE_NAME.
int64_t setting(const std::string& name, int64_t otherwise);
int device_count();
int driver_version();
size_t memory_bytes();

// Makes result() follow the environment, and returns whether results are to be wrong.
bool refresh_wrong_results();

// The start of an entry point that needs cuInit. It converts to true if the entry point must return `status` at once.
struct Call {
  explicit Call(const char* name);
  explicit operator bool() const { return status != CUDA_SUCCESS; }

  std::unique_lock<std::recursive_mutex> lock;
  CUresult status;
};

// Something that work needs until it has run.
struct Resource {
  bool alive = true;
  int queued_uses = 0;
};

struct Allocation : Resource {
  char* address = nullptr;
  char* contents = nullptr;  // The same for pinned memory.
  size_t bytes = 0;
  int device = 0;
  uint64_t id = 0;

  bool is_pinned() const { return address == contents; }
};

// The allocation that an address lies in or just behind, or null.
std::shared_ptr<Allocation> find_allocation(const void* address);

// The allocation that holds the whole range, and which the device may use. Having none is a breach.
std::shared_ptr<Allocation> allocation_of(const char* call, const Range& range, int device);

// A breach if something has written beside the allocation.
void check_margins(const std::string& call, const Allocation& allocation);

struct Work {
  std::string name;
  // A graph holds a kernel's pointers as mere numbers, so whatever is allocated there at its launch will do.
  std::vector<Range> ranges;
  // A graph is bound to these themselves: a copy's allocations, and a kernel's module.
  std::vector<std::shared_ptr<Allocation>> allocations;
  std::shared_ptr<Resource> module;
  std::function<void()> run;
};

void submit(const char* call, CUstream stream, Work work);
void synchronize(const char* call, CUstream stream);

// The name of the work that this thread is running, or null.
const char* running_work();

// Makes a fault in running work, or a touch of device memory, print its cause.
void explain_faults();

inline char* as_pointer(CUdeviceptr address) { return std::bit_cast<char*>(address); }

}  // namespace cuda_double
