// One OpenCL device in use: its memory, and building programs for it.
#pragma once

#include <atomic>

#include "runtime/devices/gpu/backend.h"
#include "runtime/devices/gpu/opencl/hardware.h"

namespace mxflow::runtime::opencl {

class Context final : public gpu::Backend {
 public:
  explicit Context(Hardware hardware);

  const Hardware& hardware() const { return hardware_; }
  cl_context handle() const { return handle_.get(); }

  const Traits& traits() const override { return traits_; }
  std::unique_ptr<RemoteBuffer> allocate(size_t bytes, std::string_view purpose, const void* contents) const override;
  std::unique_ptr<gpu::Module> compile(const std::string& source) const override;
  std::unique_ptr<gpu::Module> load(const std::string& binary) const override;
  std::unique_ptr<gpu::Commands> open_commands() const override;

 private:
  Hardware hardware_;
  std::string options_;
  Traits traits_;
  Owned<cl_context> handle_;
  mutable std::atomic<uint64_t> used_bytes_ = 0;
};

class BuiltProgram final : public gpu::Module {
 public:
  BuiltProgram(Owned<cl_program> program, cl_device_id device) : program_(std::move(program)), device_(device) {}

  std::string binary() const override;
  int64_t most_group_items(std::string_view kernel) const override;
  Owned<cl_kernel> create_kernel(std::string_view name) const;

 private:
  Owned<cl_program> program_;
  cl_device_id device_;
};

}  // namespace mxflow::runtime::opencl
