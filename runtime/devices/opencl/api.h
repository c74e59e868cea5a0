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
  decltype(&::clEnqueueCopyBuffer) clEnqueueCopyBuffer;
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

// Throws unless `status` is CL_SUCCESS: as kResource if memory ran out, and otherwise as kDevice.
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_context object) const { api().clReleaseContext(object); }
  void operator()(cl_command_queue object) const { api().clReleaseCommandQueue(object); }
  void operator()(cl_mem object) const { api().clReleaseMemObject(object); }
  void operator()(cl_program object) const { api().clReleaseProgram(object); }
  void operator()(cl_kernel object) const { api().clReleaseKernel(object); }
  void operator()(cl_event object) const { api().clReleaseEvent(object); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace mxflow::runtime::opencl
