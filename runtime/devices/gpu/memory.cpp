// A GPU's memory, for tensors that outlive a frame.
#include "runtime/devices/gpu/memory.h"

#include <mutex>

#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime::gpu {
namespace {

class BackendMemory final : public RemoteMemory {
 public:
  explicit BackendMemory(const Backend& backend) : backend_(backend) {}

  std::unique_ptr<RemoteBuffer> allocate(size_t bytes) const override {
    return backend_.allocate(bytes, "a state or an output", nullptr);
  }
  bool has_addresses() const override { return backend_.traits().device == "cuda"; }
  bool holds(const void* start, size_t bytes) const override { return backend_.holds(start, bytes); }

  void upload(const void* source, void* target, size_t bytes) const override {
    complete([&](Commands& commands) { commands.upload(source, {target}, bytes); });
  }
  void download(const void* source, void* target, size_t bytes) const override {
    complete([&](Commands& commands) { commands.download({const_cast<void*>(source)}, target, bytes); });
  }
  void copy(const void* source, void* target, const Rows& rows) const override {
    complete([&](Commands& commands) { commands.copy({const_cast<void*>(source)}, {target}, rows); });
  }

 private:
  template <class Enqueue>
  void complete(const Enqueue& enqueue) const {
    const ForkBarrier barrier;
    const std::lock_guard lock(mutex_);
    if (!commands_) commands_ = backend_.open_commands();
    try {
      commands_->follow_default_stream();
      enqueue(*commands_);
      commands_->wait();
    } catch (...) {
      commands_->drain();
      throw;
    }
  }

  const Backend& backend_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Commands> commands_;
};

}  // namespace

std::shared_ptr<const RemoteMemory> make_memory(const Backend& backend) {
  return std::make_shared<const BackendMemory>(backend);
}

}  // namespace mxflow::runtime::gpu
