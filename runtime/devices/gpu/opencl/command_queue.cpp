// One stream's commands and arenas.
#include "runtime/devices/gpu/opencl/command_queue.h"

#include <utility>

namespace mxflow::runtime::opencl {
namespace {

// Some drivers hold all commands back until they are flushed. The host also stays at most two batches ahead, so that
// a frame can be cancelled.
constexpr int64_t kLaunchesInBatch = 16;
constexpr std::string_view kTensors = "a frame's tensors";

cl_ulong time_of(cl_event event, cl_profiling_info moment) {
  cl_ulong nanoseconds = 0;
  check(api().clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, nullptr), "time a command");
  return nanoseconds;
}

void await(cl_event event) { check(api().clWaitForEvents(1, &event), "finish the frame"); }

}  // namespace

CommandQueue::CommandQueue(const Context& context, bool isolates_tensors)
    : context_(context), isolates_tensors_(isolates_tensors) {
  cl_int status = CL_SUCCESS;
  queue_.reset(api().clCreateCommandQueue(context.handle(), context.hardware().id, CL_QUEUE_PROFILING_ENABLE, &status));
  check(status, "open a command queue");
}

void CommandQueue::use_arena(int depth, size_t bytes, bool keeps_contents) {
  depth_ = depth;
  std::unique_ptr<Buffer>& arena = arenas_[depth];
  if (isolates_tensors_ || bytes <= (arena ? arena->bytes() : 0)) return;
  if (!keeps_contents) arena.reset();
  auto larger = std::make_unique<Buffer>(context_, bytes, kTensors);
  if (arena) {
    check(api().clEnqueueCopyBuffer(handle(), arena->handle(), larger->handle(), 0, 0, arena->bytes(), 0, nullptr,
                                    nullptr),
          "enlarge the arena");
  }
  arena = std::move(larger);
}

CommandQueue::Address CommandQueue::locate(const RemotePlace& place) {
  if (place.bytes == 0) return {};
  if (place.buffer != nullptr) return {static_cast<cl_mem>(place.buffer), place.offset};
  if (!isolates_tensors_) return {arenas_.at(depth_)->handle(), place.offset};
  return {isolated_.try_emplace({depth_, place.offset, place.bytes}, context_, place.bytes, kTensors)
              .first->second.handle()};
}

void CommandQueue::note_transfer(cl_event event) { (is_timing_ ? timed_.emplace_back() : last_transfer_).reset(event); }

void CommandQueue::upload(const void* source, const RemotePlace& target) {
  const auto [buffer, offset] = locate(target);
  cl_event event = nullptr;
  check(api().clEnqueueWriteBuffer(handle(), buffer, CL_FALSE, offset, target.bytes, source, 0, nullptr, &event),
        "upload a tensor");
  note_transfer(event);
}

void CommandQueue::download(const RemotePlace& source, void* target) {
  const auto [buffer, offset] = locate(source);
  cl_event event = nullptr;
  check(api().clEnqueueReadBuffer(handle(), buffer, CL_FALSE, offset, source.bytes, target, 0, nullptr, &event),
        "download a tensor");
  note_transfer(event);
}

void CommandQueue::wait() {
  if (const Owned<cl_event> event = std::move(last_transfer_)) await(event.get());
}

void CommandQueue::drain() noexcept {
  if (!is_forked()) api().clFinish(handle());
  last_transfer_.reset();
  last_batch_.reset();
  is_timing_ = false;
}

std::chrono::nanoseconds CommandQueue::time(const std::function<void()>& enqueue) {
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

cl_kernel CommandQueue::kernel_for(const Launch& launch) {
  Owned<cl_kernel>& kernel = kernels_[{launch.program, launch.kernel}];
  cl_int status = CL_SUCCESS;
  if (!kernel) kernel.reset(api().clCreateKernel(launch.program, std::string(launch.kernel).c_str(), &status));
  check(status, "create a kernel");
  return kernel.get();
}

void CommandQueue::run(const Launch& launch, std::span<const RemotePlace> inputs,
                       std::span<const RemotePlace> outputs) {
  cl_kernel kernel = kernel_for(launch);
  cl_uint index = 0;
  const auto set = [&](const void* bytes, size_t size) {
    check(api().clSetKernelArg(kernel, index++, size, bytes), "give a kernel its arguments");
  };
  const auto set_tensor = [&](const Address& address) {
    const auto block = static_cast<cl_uint>(address.offset / kBlockBytes);
    set(static_cast<const void*>(&address.buffer), sizeof(cl_mem));
    set(&block, sizeof block);
  };
  for (const Launch::Argument& argument : launch.arguments) {
    if (const auto* input = std::get_if<Launch::Input>(&argument)) {
      set_tensor(locate(inputs[input->index]));
    } else if (const auto* output = std::get_if<Launch::Output>(&argument)) {
      set_tensor(locate(outputs[output->index]));
    } else if (const auto* own = std::get_if<Launch::Own>(&argument)) {
      set_tensor({*own ? (*own)->handle() : nullptr});
    } else {
      set(std::get<std::string>(argument).data(), std::get<std::string>(argument).size());
    }
  }
  const size_t group_items = launch.group_items;
  const size_t items = launch.groups * group_items;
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
