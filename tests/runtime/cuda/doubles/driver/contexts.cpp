// Starting the driver, its devices, and their primary contexts.
#include <array>
#include <cstdio>

#include "tests/runtime/cuda/doubles/driver/driver.h"

namespace cuda_double {
namespace {

bool initialized = false;

// A context's handle is the address of its element, which says how often it has been retained.
std::array<int, 8> primary_contexts;

// Trivial, so that it outlasts the destructors that run when a thread or the program ends.
thread_local struct {
  std::array<int, 64> devices;
  size_t depth;
} context_stack;

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(&primary_contexts.at(device)); }

void push_context(const char* call, CUcontext context) {
  if (context_stack.depth == context_stack.devices.size()) breach(call, "contexts are pushed and never popped");
  for (int device = 0; device < primary_contexts.size(); ++device) {
    if (context != context_of(device) || primary_contexts[device] == 0) continue;
    context_stack.devices[context_stack.depth++] = device;
    return;
  }
  breach(call, "the handle is not that of a retained context");
}

bool is_device(CUdevice device) { return device >= 0 && device < device_count(); }

struct ErrorText {
  CUresult status;
  const char* name;
  const char* description;
};

constexpr ErrorText kErrorTexts[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {CUDA_ERROR_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "the driver has not been started"},
    {CUDA_ERROR_DEINITIALIZED, "CUDA_ERROR_DEINITIALIZED", "the driver is shutting down"},
    {CUDA_ERROR_STUB_LIBRARY, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub"},
    {CUDA_ERROR_DEVICE_UNAVAILABLE, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy"},
    {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "there is no device"},
    {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {CUDA_ERROR_INVALID_IMAGE, "CUDA_ERROR_INVALID_IMAGE", "invalid image"},
    {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {CUDA_ERROR_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU", "the image is for another device"},
    {CUDA_ERROR_INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "invalid PTX"},
    {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is newer than the driver"},
    {CUDA_ERROR_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {CUDA_ERROR_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "there is no such symbol"},
    {CUDA_ERROR_NOT_READY, "CUDA_ERROR_NOT_READY", "the work is not complete"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address"},
    {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch needs too many resources"},
    {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
    {CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the driver's parts do not match"},
    {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not permitted in a capture"},
    {CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "the capture has failed"},
    {CUDA_ERROR_UNKNOWN, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

CUresult describe_error(const char* call, CUresult error, const char* ErrorText::* part, const char** text) {
  *text = nullptr;
  if (const int status = enter(call)) return static_cast<CUresult>(status);
  for (const ErrorText& known : kErrorTexts) {
    if (known.status == error) *text = known.*part;
  }
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_driver() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

Call::Call(const char* name) : lock(lock_driver()), status(static_cast<CUresult>(enter(name))) {
  if (!initialized) status = CUDA_ERROR_NOT_INITIALIZED;
}

int require_context(const char* call) {
  if (context_stack.depth == 0) breach(call, "no context is current on this thread");
  return context_stack.devices[context_stack.depth - 1];
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuInit(unsigned flags) {
  if (const int status = enter(__func__)) return static_cast<CUresult>(status);
  if (flags != 0) breach(__func__, "the flags must be 0");
  if (device_count() == 0) return CUDA_ERROR_NO_DEVICE;
  const auto lock = lock_driver();
  if (!initialized) explain_faults();
  initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  if (const int status = enter(__func__)) return static_cast<CUresult>(status);
  *version = driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** text) {
  return describe_error(__func__, error, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return describe_error(__func__, error, &ErrorText::description, text);
}

CUresult cuDeviceGetCount(int* devices) {
  const Call call(__func__);
  if (call) return call.status;
  *devices = device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  const Call call(__func__);
  if (call) return call.status;
  if (!is_device(ordinal)) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

// The name changes with the form of compiled kernels, so that no cache keeps old ones.
CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  const Call call(__func__);
  if (call) return call.status;
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  std::snprintf(name, length, "CUDA double %s", KERNEL_FORMAT);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const Call call(__func__);
  if (call) return call.status;
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = compute_capability() / 10;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *value = compute_capability() % 10;
      return CUDA_SUCCESS;
    default:
      breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  }
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  const Call call(__func__);
  if (call) return call.status;
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  *bytes = memory_bytes();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Call call(__func__);
  if (call) return call.status;
  if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
  ++primary_contexts[device];
  *context = context_of(device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const Call call(__func__);
  if (call) return call.status;
  push_context(__func__, context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  const Call call(__func__);
  if (call) return call.status;
  const int device = require_context(__func__);
  if (context) *context = context_of(device);
  --context_stack.depth;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const Call call(__func__);
  if (call) return call.status;
  if (context_stack.depth > 0) --context_stack.depth;
  if (context) push_context(__func__, context);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  const Call call(__func__);
  if (call) return call.status;
  *context = context_stack.depth > 0 ? context_of(require_context(__func__)) : nullptr;
  return CUDA_SUCCESS;
}
