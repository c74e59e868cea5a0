// The OpenCL library, loaded at run time.
#include "runtime/devices/gpu/opencl/api.h"

#include <atomic>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/libraries.h"
#include "dfp-format/platform/process.h"

namespace mxflow::runtime::opencl {
namespace {

std::atomic<bool> is_child = false;

// Null if the process has it already.
void* open_library() {
  const std::string named = platform::variable("MXFLOW_OPENCL_LIBRARY");
  if (named.empty() && platform::find_symbol(nullptr, "clGetPlatformIDs") != nullptr) return nullptr;
  void* library = platform::load_library(named.empty() ? platform::opencl_library_file() : named);
  if (library == nullptr) {
    fail(ErrorKind::kDevice,
         "cannot load the OpenCL library: {}; install your GPU's OpenCL driver, or name the library in "
         "MXFLOW_OPENCL_LIBRARY",
         printable(platform::library_error()));
  }
  return library;
}

Api load() {
  void* library = open_library();
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(platform::find_symbol(library, name));
    if (function == nullptr) fail(ErrorKind::kDevice, "the OpenCL library lacks {}", name);
  };
  Api all{};
  find(all.clGetPlatformIDs, "clGetPlatformIDs");
  find(all.clGetPlatformInfo, "clGetPlatformInfo");
  find(all.clGetDeviceIDs, "clGetDeviceIDs");
  find(all.clGetDeviceInfo, "clGetDeviceInfo");
  find(all.clCreateContext, "clCreateContext");
  find(all.clReleaseContext, "clReleaseContext");
  find(all.clCreateCommandQueue, "clCreateCommandQueue");
  find(all.clReleaseCommandQueue, "clReleaseCommandQueue");
  find(all.clCreateBuffer, "clCreateBuffer");
  find(all.clReleaseMemObject, "clReleaseMemObject");
  find(all.clCreateProgramWithSource, "clCreateProgramWithSource");
  find(all.clCreateProgramWithBinary, "clCreateProgramWithBinary");
  find(all.clBuildProgram, "clBuildProgram");
  find(all.clGetProgramInfo, "clGetProgramInfo");
  find(all.clGetProgramBuildInfo, "clGetProgramBuildInfo");
  find(all.clReleaseProgram, "clReleaseProgram");
  find(all.clCreateKernel, "clCreateKernel");
  find(all.clSetKernelArg, "clSetKernelArg");
  find(all.clGetKernelWorkGroupInfo, "clGetKernelWorkGroupInfo");
  find(all.clReleaseKernel, "clReleaseKernel");
  find(all.clEnqueueReadBuffer, "clEnqueueReadBuffer");
  find(all.clEnqueueWriteBuffer, "clEnqueueWriteBuffer");
  find(all.clEnqueueCopyBufferRect, "clEnqueueCopyBufferRect");
  find(all.clEnqueueNDRangeKernel, "clEnqueueNDRangeKernel");
  find(all.clFlush, "clFlush");
  find(all.clFinish, "clFinish");
  find(all.clWaitForEvents, "clWaitForEvents");
  find(all.clGetEventProfilingInfo, "clGetEventProfilingInfo");
  find(all.clReleaseEvent, "clReleaseEvent");
  platform::call_around_forks(nullptr, nullptr, [] { is_child = true; });
  return all;
}

}  // namespace

bool is_forked() { return is_child; }

const Api& api() {
  if (is_forked())
    fail(ErrorKind::kDevice,
         "OpenCL does not work in the forked child of a process that has used it; spawn the process instead");
  static const Api loaded = load();
  return loaded;
}

void check(cl_int status, std::string_view action) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      fail(ErrorKind::kResource, "cannot {}: the OpenCL device is out of memory", action);
    case CL_OUT_OF_HOST_MEMORY:
      fail(ErrorKind::kResource, "cannot {}: the OpenCL driver is out of memory", action);
    case CL_OUT_OF_RESOURCES:
      fail(ErrorKind::kResource, "cannot {}: the OpenCL device is out of memory or other resources, or was reset",
           action);
    case CL_DEVICE_NOT_AVAILABLE:
      fail(ErrorKind::kDevice, "cannot {}: the OpenCL device is not available", action);
    default:
      fail(ErrorKind::kDevice, "cannot {}: OpenCL error {}", action, status);
  }
}

}  // namespace mxflow::runtime::opencl
