// Device memory and pinned memory.
//
// An allocation's contents end as near to a guard as their alignment allows. A device address lies in pages of its own
// that cannot be touched. As with a GPU, a freed address is soon given out again.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/runtime/cuda/doubles/driver/driver.h"

namespace cuda_double {
namespace {

constexpr size_t kGuardBytes = size_t{1} << 20;
constexpr size_t kAlignment = 256;
constexpr char kGarbage = '\xff';

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Guard, contents, guard, and then the device's addresses.
struct Mapping {
  explicit Mapping(size_t bytes) : pages(round_up(bytes, getpagesize())), margin(pages - round_up(bytes, kAlignment)) {}
  size_t total() const { return 2 * (kGuardBytes + pages) + kGuardBytes; }

  size_t pages;   // In bytes.
  size_t margin;  // Before the contents.
};

std::map<const char*, std::shared_ptr<Allocation>>& allocations() {
  static auto* const all = new std::map<const char*, std::shared_ptr<Allocation>>;
  return *all;
}

size_t used_bytes[8];

char* allocate(const char* call, size_t bytes, bool pinned) {
  static uint64_t last_id = 0;
  const int device = require_context(call);
  require_no_capture(call);
  if (bytes == 0) breach(call, "the size is 0");
  if (!pinned && (bytes > memory_bytes() || used_bytes[device] + bytes > memory_bytes())) return nullptr;
  const Mapping mapping(bytes);
  void* start = mmap(nullptr, mapping.total(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  char* pages = static_cast<char*>(start) + kGuardBytes;
  if (mprotect(pages, mapping.pages, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, mapping.total());
    return nullptr;
  }
  std::memset(pages, kGarbage, mapping.pages);
  char* contents = pages + mapping.margin;
  char* address = pinned ? contents : contents + mapping.pages + kGuardBytes;
  allocations()[address] = std::make_shared<Allocation>(Allocation{{}, address, contents, bytes, device, ++last_id});
  count(pinned ? "pinned_blocks" : "allocations");
  if (!pinned) {
    used_bytes[device] += bytes;
    count("allocated_bytes", bytes);
  }
  return address;
}

void release(const char* call, const void* address, bool pinned) {
  require_context(call);
  require_no_capture(call);
  const auto allocation = find_allocation(address);
  if (!allocation || allocation->address != address || allocation->is_pinned() != pinned) {
    breach(call, "the address is not the start of a live allocation of this kind");
  }
  if (allocation->queued_uses > 0) breach(call, "queued work still uses the memory");
  check_margins(call, *allocation);
  const Mapping mapping(allocation->bytes);
  munmap(allocation->contents - mapping.margin - kGuardBytes, mapping.total());
  allocation->alive = false;
  allocations().erase(allocation->address);
  count(pinned ? "pinned_blocks" : "allocations", -1);
  if (!pinned) {
    used_bytes[allocation->device] -= allocation->bytes;
    count("allocated_bytes", -static_cast<int64_t>(allocation->bytes));
  }
}

template <typename Value>
CUresult answer(void* data, Value value) {
  std::memcpy(data, &value, sizeof value);
  return CUDA_SUCCESS;
}

}  // namespace

std::shared_ptr<Allocation> find_allocation(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  const auto next = allocations().upper_bound(byte);
  if (next == allocations().begin()) return nullptr;
  const auto& allocation = std::prev(next)->second;
  return byte <= allocation->address + allocation->bytes ? allocation : nullptr;
}

std::shared_ptr<Allocation> allocation_of(const char* call, const Range& range, int device) {
  auto allocation = find_allocation(range.address);
  if (!allocation) breach(call, std::string(range.name) + " is not in a live allocation");
  const size_t room = allocation->address + allocation->bytes - static_cast<const char*>(range.address);
  if (range.bytes > room) {
    breach(call, std::string(range.name) + " takes " + std::to_string(range.bytes) + " bytes, but its allocation has " +
                     std::to_string(room) + " from there");
  }
  if (!allocation->is_pinned() && allocation->device != device) {
    breach(call, std::string(range.name) + " is on another device");
  }
  return allocation;
}

void require_device_memory(const char* call, const Range& range) {
  const auto lock = lock_driver();
  if (range.bytes > 0 && allocation_of(call, range, require_context(call))->is_pinned()) {
    breach(call, std::string(range.name) + " is in the host's memory");
  }
}

void* contents(const void* device_address) {
  if (device_address == nullptr) return nullptr;
  const auto lock = lock_driver();
  const auto allocation = find_allocation(device_address);
  if (!allocation) breach(running_work() ? running_work() : __func__, "an address is not in a live allocation");
  return allocation->contents + (static_cast<const char*>(device_address) - allocation->address);
}

void check_margins(const std::string& call, const Allocation& allocation) {
  const auto untouched = [](const char* start, const char* end) {
    return std::all_of(start, end, [](char byte) { return byte == kGarbage; });
  };
  const char* start = allocation.contents;
  if (!untouched(start - std::min(Mapping(allocation.bytes).margin, kAlignment), start) ||
      !untouched(start + allocation.bytes, start + round_up(allocation.bytes, kAlignment))) {
    breach(call, "something was written outside an allocation of " + std::to_string(allocation.bytes) + " bytes");
  }
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const Call call(__func__);
  if (call) return call.status;
  const char* allocated = allocate(__func__, bytes, false);
  if (!allocated) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = std::bit_cast<CUdeviceptr>(allocated);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Call call(__func__);
  if (call) return call.status;
  release(__func__, as_pointer(address), false);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  const Call call(__func__);
  if (call) return call.status;
  if (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) breach(__func__, "the flags are not modelled");
  char* allocated = allocate(__func__, bytes, true);
  if (!allocated) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = allocated;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  const Call call(__func__);
  if (call) return call.status;
  release(__func__, address, true);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  const Call call(__func__);
  if (call) return call.status;
  require_context(__func__);
  const auto allocation = find_allocation(as_pointer(address));
  if (!allocation || as_pointer(address) == allocation->address + allocation->bytes) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer<unsigned>(data, allocation->is_pinned() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return answer<int>(data, allocation->device);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return answer<unsigned long long>(data, allocation->id);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return answer(data, std::bit_cast<CUdeviceptr>(allocation->address));
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return answer<size_t>(data, allocation->bytes);
    default:
      breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  }
}
