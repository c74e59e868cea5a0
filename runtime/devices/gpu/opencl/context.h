// One OpenCL device in use: its memory, and building programs for it.
#pragma once

#include <atomic>
#include <span>
#include <string>

#include "runtime/devices/gpu/opencl/hardware.h"

namespace mxflow::runtime::opencl {

// Any thread may use it.
class Context {
 public:
  explicit Context(Hardware hardware);

  const Hardware& hardware() const { return hardware_; }
  cl_context handle() const { return handle_.get(); }

  // From the disk cache if it is there. Throws with the compiler's words if it does not build.
  Owned<cl_program> build(const std::string& source) const;

 private:
  friend class Buffer;
  Owned<cl_program> load(const std::string& binary, const std::string& options) const;
  Owned<cl_program> compile(const std::string& source, const std::string& options) const;

  Hardware hardware_;
  Owned<cl_context> handle_;
  mutable std::atomic<uint64_t> used_bytes_ = 0;
};

// Memory on the device. The context must outlive it, but commands that use it need not have ended.
class Buffer {
 public:
  // `purpose` is for the message if there is no room. There must be at least one byte.
  Buffer(const Context& context, size_t bytes, std::string_view purpose, const void* contents = nullptr);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  cl_mem handle() const { return handle_.get(); }
  size_t bytes() const { return bytes_; }

 private:
  const Context& context_;
  size_t bytes_;
  Owned<cl_mem> handle_;
};

}  // namespace mxflow::runtime::opencl
