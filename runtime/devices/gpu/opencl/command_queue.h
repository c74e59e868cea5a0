// One stream's commands and arenas.
#pragma once

#include <map>
#include <tuple>

#include "runtime/devices/gpu/opencl/launch.h"

namespace mxflow::runtime::opencl {

class CommandQueue final : public Queue {
 public:
  // A checker sees only the bounds of buffers, so for one each tensor can have a buffer of its own.
  explicit CommandQueue(const Context& context, bool isolates_tensors = false);
  ~CommandQueue() override { drain(); }

  void use_arena(int depth, size_t bytes, bool keeps_contents) override;
  void upload(const void* source, const RemotePlace& target) override;
  void download(const RemotePlace& source, void* target) override;
  void wait() override;
  void drain() noexcept override;
  std::chrono::nanoseconds time(const std::function<void()>& enqueue) override;

  void run(const Launch& launch, std::span<const RemotePlace> inputs, std::span<const RemotePlace> outputs);
  cl_command_queue handle() const { return queue_.get(); }

 private:
  struct Address {
    cl_mem buffer = nullptr;
    size_t offset = 0;
  };
  Address locate(const RemotePlace& place);
  cl_kernel kernel_for(const Launch& launch);
  void note_transfer(cl_event event);

  const Context& context_;
  Owned<cl_command_queue> queue_;
  // A kernel object holds its arguments, so streams cannot share one.
  std::map<std::pair<cl_program, std::string_view>, Owned<cl_kernel>> kernels_;
  std::map<int, std::unique_ptr<Buffer>> arenas_;
  int depth_ = 0;
  bool isolates_tensors_;
  std::map<std::tuple<int, size_t, size_t>, Buffer> isolated_;
  Owned<cl_event> last_transfer_;
  Owned<cl_event> last_batch_;
  bool is_timing_ = false;
  std::vector<Owned<cl_event>> timed_;
  int64_t launches_ = 0;
};

}  // namespace mxflow::runtime::opencl
