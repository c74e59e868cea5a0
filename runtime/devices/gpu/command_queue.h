// One stream's arenas, and its commands with their addresses worked out.
#pragma once

#include <map>
#include <tuple>

#include "runtime/devices/gpu/launch.h"

namespace mxflow::runtime::gpu {

class CommandQueue final : public Queue {
 public:
  // A checker sees only the bounds of buffers, so for one each tensor can have a buffer of its own.
  explicit CommandQueue(const Backend& backend, bool isolates_tensors = false)
      : backend_(backend), commands_(backend.open_commands()), isolates_tensors_(isolates_tensors) {}
  ~CommandQueue() override { drain(); }

  void use_arena(int depth, size_t bytes, bool keeps_contents) override;
  void upload(const void* source, const RemotePlace& target) override;
  void download(const RemotePlace& source, void* target) override;
  void copy(const RemotePlace& source, const RemotePlace& target, const Rows& rows) override;
  void follow_default_stream() override { commands_->follow_default_stream(); }
  void wait() override { commands_->wait(); }
  void drain() noexcept override { commands_->drain(); }
  std::chrono::nanoseconds time(const std::function<void()>& enqueue) override { return commands_->time(enqueue); }

  void run(const Launch& launch, const RemoteBuffers& buffers);
  Commands& commands() const { return *commands_; }

 private:
  Address locate(const RemotePlace& place);

  const Backend& backend_;
  std::unique_ptr<Commands> commands_;
  std::map<int, std::unique_ptr<RemoteBuffer>> arenas_;
  int depth_ = 0;
  bool isolates_tensors_;
  std::map<std::tuple<int, size_t, size_t>, std::unique_ptr<RemoteBuffer>> isolated_;
  // Kept only for their capacity.
  std::vector<Argument> arguments_;
  std::vector<int32_t> rooms_;
};

}  // namespace mxflow::runtime::gpu
