// What the double of the driver offers to the doubles of NVIDIA's other libraries, which link to it.
//
//   cudnnStatus_t cudnnSomething(Handle* handle, const void* x, void* y, size_t bytes) {
//     if (const int status = cuda_double::enter(__func__)) return static_cast<cudnnStatus_t>(status);
//     cuda_double::require_context(__func__);
//     cuda_double::enqueue(__func__, handle->stream, {{"x", x, bytes}, {"y", y, bytes}},
//                          [=] { std::memcpy(cuda_double::contents(y), cuda_double::contents(x), bytes); });
//     return CUDNN_STATUS_SUCCESS;
//   }
//
// Any thread may call these functions.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace cuda_double {

// Prints "CUDA double: CALL: WHAT" and aborts. For what the documentation forbids or leaves undefined.
[[noreturn]] void breach(const std::string& call, const std::string& what);

// Begins every entry point. Counts the call, and returns the status that a test wants it to fail with, or else 0.
int enter(const char* call);

// Adds to one of the counts that tests read through control.h. Any name will do.
void count(const char* name, int64_t amount = 1);

// The ordinal of the device whose context is current on this thread. Having none is a breach.
int require_context(const char* call);

// For calls that allocate, free or wait, such as making a library's handle: a breach where a capture forbids those.
void require_no_capture(const char* call);

// Whether work put on the stream now would go into a graph.
bool is_capturing(const char* call, CUstream stream);

// Of every device, as major * 10 + minor.
int compute_capability();

// Device memory that a piece of work reads or writes.
struct Range {
  const char* name;  // A literal, for messages.
  const void* address;
  size_t bytes;  // With none, the address is not looked at.
};

// A breach unless the range lies within one live allocation of the current device.
void require_device_memory(const char* call, const Range& range);

// Puts work on a stream, or into the graph that the stream is capturing. Checks the context, the stream and the
// ranges, and then that the ranges stay allocated. The work runs when something waits for it, on any thread, and
// again at each launch of a graph, so it must hold copies of all that it needs. `call` is a literal or __func__.
void enqueue(const char* call, CUstream stream, const std::vector<Range>& ranges, std::function<void()> work);

// Where work finds the bytes at a device address, which itself cannot be read or written. Null stays null.
void* contents(const void* device_address);

// A factor as tensor cores take it in TF32: with 10 bits of mantissa.
float round_to_tf32(float value);

// The value of the bits of a float16.
float widen_half(uint16_t bits);

// What a kernel or a library should store as a result: the value, unless a test has asked for wrong results.
float result(float value);

}  // namespace cuda_double
