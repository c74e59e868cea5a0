// Tensors on a GPU.
#include "mxflow/gpu.h"

#include <map>
#include <mutex>

#include "runtime/devices/gpu/cuda_device.h"
#include "runtime/devices/gpu/memory.h"
#include "runtime/engine/run/placed_tensor.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow {
namespace {

runtime::Side memory_of_gpu(int gpu) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, runtime::Side>;
  const runtime::ForkBarrier barrier;
  const std::lock_guard lock(mutex);
  if (const auto known = opened.find(gpu); known != opened.end()) return known->second;
  const size_t index = runtime::gpu::index_among(runtime::gpu::list_cuda(), fmt::format("cuda:{}", gpu), "CUDA");
  return opened[gpu] = runtime::gpu::make_memory(runtime::gpu::cuda_programs(index, false).backend);
}

}  // namespace

GpuTensor::GpuTensor() = default;
GpuTensor::~GpuTensor() = default;
GpuTensor::GpuTensor(GpuTensor&&) noexcept = default;
GpuTensor& GpuTensor::operator=(GpuTensor&&) noexcept = default;

GpuTensor GpuTensor::borrow(void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % runtime::kRemoteAlignment != 0) {
    invalid("an output's buffer on the GPU must start at a multiple of {} bytes", runtime::kRemoteAlignment);
  }
  GpuTensor made;
  made.tensor_ = dfp::reporting_memory([&] {
    return std::make_unique<runtime::PlacedTensor>(
        runtime::PlacedTensor::borrow(nullptr, {static_cast<std::byte*>(address), bytes}));
  });
  return made;
}

GpuTensor GpuTensor::upload(int gpu, const TensorView& source) {
  if (source.data == nullptr && byte_size(source.type, source.shape) > 0) invalid("the tensor's data is null");
  return dfp::reporting_memory([&] {
    GpuTensor made;
    made.tensor_ = std::make_unique<runtime::PlacedTensor>(memory_of_gpu(gpu));
    made.tensor_->assign(source, nullptr);
    return made;
  });
}

TensorView GpuTensor::view() const { return tensor_ ? tensor_->view() : Tensor().view(); }

Tensor download(int gpu, const TensorView& source) {
  return dfp::reporting_memory([&] {
    const runtime::Side memory = memory_of_gpu(gpu);
    if (!memory->holds(source.data, byte_size(source.type, source.shape))) {
      invalid("the tensor does not lie in the memory of cuda:{}", gpu);
    }
    runtime::PlacedTensor copy;
    copy.assign(source, memory.get());
    return std::move(copy.tensor());
  });
}

}  // namespace mxflow
