// One stream's OpenCL commands.
#include "runtime/devices/gpu/opencl/commands.h"

#include <array>
#include <utility>

#include "runtime/devices/gpu/kernels/arguments.h"

namespace mxflow::runtime::opencl {
namespace {

// Some drivers hold all commands back until they are flushed. The host also stays at most two batches ahead, so that
// a frame can be cancelled.
constexpr int64_t kLaunchesInBatch = 16;

cl_ulong time_of(cl_event event, cl_profiling_info moment) {
  cl_ulong nanoseconds = 0;
  check(api().clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, nullptr), "time a command");
  return nanoseconds;
}

void await(cl_event event) { check(api().clWaitForEvents(1, &event), "finish the frame"); }

cl_mem memory_of(const gpu::Address& address) { return static_cast<cl_mem>(address.buffer); }

}  // namespace

Commands::Commands(const Context& context) {
  cl_int status = CL_SUCCESS;
  queue_.reset(api().clCreateCommandQueue(context.handle(), context.hardware().id, CL_QUEUE_PROFILING_ENABLE, &status));
  check(status, "open a command queue");
}

void Commands::note(cl_event event) { (is_timing_ ? timed_.emplace_back() : last_).reset(event); }

void Commands::upload(const void* source, gpu::Address target, size_t bytes) {
  cl_event event = nullptr;
  check(api().clEnqueueWriteBuffer(handle(), memory_of(target), CL_FALSE, target.offset, bytes, source, 0, nullptr,
                                   &event),
        "upload a tensor");
  note(event);
}

void Commands::download(gpu::Address source, void* target, size_t bytes) {
  cl_event event = nullptr;
  check(api().clEnqueueReadBuffer(handle(), memory_of(source), CL_FALSE, source.offset, bytes, target, 0, nullptr,
                                  &event),
        "download a tensor");
  note(event);
}

void Commands::copy(gpu::Address source, gpu::Address target, const Rows& rows) {
  const std::array<size_t, 3> from{source.offset};
  const std::array<size_t, 3> to{target.offset};
  const std::array<size_t, 3> region{rows.bytes, rows.count, 1};
  cl_event event = nullptr;
  check(api().clEnqueueCopyBufferRect(handle(), memory_of(source), memory_of(target), from.data(), to.data(),
                                      region.data(), rows.source_pitch, 0, rows.target_pitch, 0, 0, nullptr, &event),
        "copy a tensor");
  note(event);
}

// Only an event tells that a command has failed.
void Commands::wait() {
  const Owned<cl_event> event = std::move(last_);
  event ? await(event.get()) : check(api().clFinish(handle()), "finish the frame");
}

void Commands::drain() noexcept {
  if (!is_forked()) api().clFinish(handle());
  last_.reset();
  last_batch_.reset();
  is_timing_ = false;
}

std::chrono::nanoseconds Commands::time(const std::function<void()>& enqueue) {
  timed_.clear();
  is_timing_ = true;
  enqueue();
  is_timing_ = false;
  std::chrono::nanoseconds total{};
  for (const Owned<cl_event>& event : timed_) {
    await(event.get());
    total += std::chrono::nanoseconds(time_of(event.get(), CL_PROFILING_COMMAND_END) -
                                      time_of(event.get(), CL_PROFILING_COMMAND_START));
  }
  return total;
}

void Commands::run(const gpu::Task& task, std::span<const gpu::Argument> arguments) {
  Owned<cl_kernel>& known = kernels_[{task.module, task.kernel}];
  if (!known) known = static_cast<const BuiltProgram*>(task.module)->create_kernel(task.kernel);
  cl_kernel kernel = known.get();
  cl_uint index = 0;
  const auto set = [&](const void* bytes, size_t size) {
    check(api().clSetKernelArg(kernel, index++, size, bytes), "give a kernel its arguments");
  };
  for (const auto& [value, tensor] : arguments) {
    if (!value.empty()) {
      set(value.data(), value.size());
      continue;
    }
    const auto block = static_cast<cl_uint>(tensor.offset / gpu::kBlockBytes);
    set(static_cast<const void*>(&tensor.buffer), sizeof(cl_mem));
    set(&block, sizeof block);
  }
  last_.reset();
  const size_t group_items = task.group_items;
  const size_t items = task.groups * group_items;
  cl_event event = nullptr;
  const bool ends_batch = !is_timing_ && ++launches_ % kLaunchesInBatch == 0;
  check(api().clEnqueueNDRangeKernel(handle(), kernel, 1, nullptr, &items, &group_items, 0, nullptr,
                                     is_timing_ || ends_batch ? &event : nullptr),
        "start a kernel");
  if (is_timing_) timed_.emplace_back(event);
  if (!ends_batch) return;
  const Owned<cl_event> earlier = std::exchange(last_batch_, Owned<cl_event>(event));
  check(api().clFlush(handle()), "start the kernels");
  if (earlier) await(earlier.get());
}

}  // namespace mxflow::runtime::opencl
