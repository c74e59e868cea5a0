// Copies to, from and within a device.
#include <climits>
#include <cstring>

#include "tests/runtime/cuda/doubles/driver/driver.h"

namespace cuda_double {
namespace {

struct Side {
  const char* address;
  bool on_device;
  size_t pitch = 0;
};

Side device_side(CUdeviceptr address) { return {as_pointer(address), true}; }
Side host_side(const void* address) { return {static_cast<const char*>(address), false}; }

struct Rows {
  size_t width;
  size_t height = 1;

  size_t span(const Side& side) const { return (height - 1) * side.pitch + width; }
};

// Checks one side, binds the work to its allocation, and returns where its bytes are.
char* resolve(const char* call, const char* name, const Side& side, Rows rows, Work& work) {
  const Range range = {name, side.address, rows.span(side)};
  if (side.address == nullptr) breach(call, std::string(name) + " is null");
  if (!side.on_device && !find_allocation(side.address)) return const_cast<char*>(side.address);
  const auto allocation = find_allocation(side.address);
  work.allocations.push_back(allocation_of(call, range, allocation ? allocation->device : 0));
  if (allocation->is_pinned() == side.on_device) {
    breach(call, std::string(name) + (side.on_device ? " is in the host's memory" : " is in device memory"));
  }
  return static_cast<char*>(contents(side.address));
}

bool overlap(const Side& a, const Side& b, Rows rows) {
  for (size_t i = 0, j = 0; i < rows.height && j < rows.height;) {
    const char* row_a = a.address + i * a.pitch;
    const char* row_b = b.address + j * b.pitch;
    if (row_a < row_b + rows.width && row_b < row_a + rows.width) return true;
    ++(row_a < row_b ? i : j);
  }
  return false;
}

void copy_rows(char* to, size_t to_pitch, const char* from, size_t from_pitch, Rows rows) {
  for (size_t row = 0; row < rows.height; ++row) std::memcpy(to + row * to_pitch, from + row * from_pitch, rows.width);
}

void submit_copy(const char* call, const Side& to, Side from, Rows rows, CUstream stream) {
  const bool capturing = is_capturing(call, stream);
  if (rows.width == 0 || rows.height == 0) return;
  if (!to.on_device && !from.on_device) breach(call, "a copy within the host is not modelled");
  Work work = {call};
  char* destination = resolve(call, "the destination", to, rows, work);
  const char* source = resolve(call, "the source", from, rows, work);
  if (overlap(to, from, rows)) breach(call, "the source and the destination overlap");
  std::shared_ptr<char[]> staged;
  if (!capturing && !find_allocation(from.address)) {
    staged = std::make_shared_for_overwrite<char[]>(rows.width * rows.height);
    copy_rows(staged.get(), rows.width, source, from.pitch, rows);
    from.pitch = rows.width;
  }
  const char* counted = !from.on_device ? "bytes_uploaded" : to.on_device ? "bytes_copied" : "bytes_downloaded";
  work.run = [=] {
    copy_rows(destination, to.pitch, staged ? staged.get() : source, from.pitch, rows);
    count(counted, rows.width * rows.height);
  };
  submit(call, stream, std::move(work));
}

Side pitched_side(const char* call, CUmemorytype type, const void* host, CUdeviceptr device, size_t x, size_t y,
                  size_t pitch, size_t width) {
  if (type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_DEVICE && type != CU_MEMORYTYPE_UNIFIED) {
    breach(call, "memory type " + std::to_string(type) + " is not modelled");
  }
  if (pitch < width + x) breach(call, "a pitch is less than the width");
  if (pitch > INT_MAX) breach(call, "a pitch is above the device's limit");
  Side side = type == CU_MEMORYTYPE_HOST ? host_side(host) : device_side(device);
  if (type == CU_MEMORYTYPE_UNIFIED) {
    const auto allocation = find_allocation(side.address);
    side.on_device = allocation && !allocation->is_pinned();
  }
  return {side.address + y * pitch + x, side.on_device, pitch};
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  const Call call(__func__);
  if (!call) submit_copy(__func__, device_side(to), host_side(from), {bytes}, stream);
  return call.status;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const Call call(__func__);
  if (!call) submit_copy(__func__, host_side(to), device_side(from), {bytes}, stream);
  return call.status;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const Call call(__func__);
  if (!call) submit_copy(__func__, device_side(to), device_side(from), {bytes}, stream);
  return call.status;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  const Call call(__func__);
  if (call) return call.status;
  const Side to = pitched_side(__func__, copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes,
                               copy->dstY, copy->dstPitch, copy->WidthInBytes);
  const Side from = pitched_side(__func__, copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes,
                                 copy->srcY, copy->srcPitch, copy->WidthInBytes);
  // Within a device, it may refuse any pitch that cuMemAllocPitch has not given. This refuses some, to test both ways.
  if (to.on_device && from.on_device && (to.pitch % 32 != 0 || from.pitch % 32 != 0)) return CUDA_ERROR_INVALID_VALUE;
  submit_copy(__func__, to, from, {copy->WidthInBytes, copy->Height}, stream);
  return CUDA_SUCCESS;
}

// From pageable memory this returns once the bytes are staged, and they may reach the device later.
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  const Call call(__func__);
  if (call) return call.status;
  synchronize(__func__, CU_STREAM_LEGACY);
  submit_copy(__func__, device_side(to), host_side(from), {bytes}, CU_STREAM_LEGACY);
  if (find_allocation(from)) synchronize(__func__, CU_STREAM_LEGACY);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  const Call call(__func__);
  if (call) return call.status;
  submit_copy(__func__, host_side(to), device_side(from), {bytes}, CU_STREAM_LEGACY);
  synchronize(__func__, CU_STREAM_LEGACY);
  return CUDA_SUCCESS;
}
