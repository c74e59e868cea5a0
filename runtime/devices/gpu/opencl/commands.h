// One stream's OpenCL commands.
#pragma once

#include <map>

#include "runtime/devices/gpu/opencl/context.h"

namespace mxflow::runtime::opencl {

class Commands final : public gpu::Commands {
 public:
  explicit Commands(const Context& context);

  void upload(const void* source, gpu::Address target, size_t bytes) override;
  void download(gpu::Address source, void* target, size_t bytes) override;
  void copy(gpu::Address source, gpu::Address target, const Rows& rows) override;
  void run(const gpu::Task& task, std::span<const gpu::Argument> arguments) override;
  void wait() override;
  void drain() noexcept override;
  std::chrono::nanoseconds time(const std::function<void()>& enqueue) override;

  cl_command_queue handle() const { return queue_.get(); }

 private:
  void note(cl_event event);

  Owned<cl_command_queue> queue_;
  // A kernel object holds its arguments, so streams cannot share one.
  std::map<std::pair<const gpu::Module*, std::string_view>, Owned<cl_kernel>> kernels_;
  Owned<cl_event> last_;  // Of the last command, unless that was a kernel.
  Owned<cl_event> last_batch_;
  bool is_timing_ = false;
  std::vector<Owned<cl_event>> timed_;
  int64_t launches_ = 0;
};

}  // namespace mxflow::runtime::opencl
