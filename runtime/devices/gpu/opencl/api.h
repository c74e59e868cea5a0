// The OpenCL library, loaded at run time, and owners for its objects.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace mxflow::runtime::opencl {

struct Api {
  decltype(&::clGetPlatformIDs) clGetPlatformIDs;
  decltype(&::clGetPlatformInfo) clGetPlatformInfo;
  decltype(&::clGetDeviceIDs) clGetDeviceIDs;
  decltype(&::clGetDeviceInfo) clGetDeviceInfo;
  decltype(&::clCreateContext) clCreateContext;
  decltype(&::clReleaseContext) clReleaseContext;
  decltype(&::clCreateCommandQueue) clCreateCommandQueue;
  decltype(&::clReleaseCommandQueue) clReleaseCommandQueue;
  decltype(&::clCreateBuffer) clCreateBuffer;
  decltype(&::clReleaseMemObject) clReleaseMemObject;
  decltype(&::clCreateProgramWithSource) clCreateProgramWithSource;
  decltype(&::clCreateProgramWithBinary) clCreateProgramWithBinary;
  decltype(&::clBuildProgram) clBuildProgram;
  decltype(&::clGetProgramInfo) clGetProgramInfo;
  decltype(&::clGetProgramBuildInfo) clGetProgramBuildInfo;
  decltype(&::clReleaseProgram) clReleaseProgram;
  decltype(&::clCreateKernel) clCreateKernel;
  decltype(&::clSetKernelArg) clSetKernelArg;
  decltype(&::clGetKernelWorkGroupInfo) clGetKernelWorkGroupInfo;
  decltype(&::clReleaseKernel) clReleaseKernel;
  decltype(&::clEnqueueReadBuffer) clEnqueueReadBuffer;
  decltype(&::clEnqueueWriteBuffer) clEnqueueWriteBuffer;
  decltype(&::clEnqueueCopyBufferRect) clEnqueueCopyBufferRect;
  decltype(&::clEnqueueNDRangeKernel) clEnqueueNDRangeKernel;
  decltype(&::clFlush) clFlush;
  decltype(&::clFinish) clFinish;
  decltype(&::clWaitForEvents) clWaitForEvents;
  decltype(&::clGetEventProfilingInfo) clGetEventProfilingInfo;
  decltype(&::clReleaseEvent) clReleaseEvent;
};

// The library that MXFLOW_OPENCL_LIBRARY names, or else one that the process has already, or else the system's. It
// stays loaded until the process ends. Throws if there is none.
const Api& api();
// Whether this process was forked after that. The driver's threads are then gone, and `api` throws.
bool is_forked();

// Throws unless `status` is CL_SUCCESS: as kResource if memory ran out, and otherwise as kDevice.
void check(cl_int status, std::string_view action);

struct Release {
  template <class Handle>
  void operator()(Handle object) const {
    if (!is_forked()) release(object);
  }

 private:
  static void release(cl_context object) { api().clReleaseContext(object); }
  static void release(cl_command_queue object) { api().clReleaseCommandQueue(object); }
  static void release(cl_mem object) { api().clReleaseMemObject(object); }
  static void release(cl_program object) { api().clReleaseProgram(object); }
  static void release(cl_kernel object) { api().clReleaseKernel(object); }
  static void release(cl_event object) { api().clReleaseEvent(object); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace mxflow::runtime::opencl
