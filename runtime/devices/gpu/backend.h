// What differs between OpenCL and CUDA: memory, compiled kernels and a list of commands. All else is shared.
//
// The CUDA backend is a library of its own, so it may use only what this header and routines.h define.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/devices/gpu/routines.h"
#include "runtime/engine/plan/remote_memory.h"

namespace mxflow::runtime::gpu {

// Compiled kernels.
class Module {
 public:
  virtual ~Module() = default;

  // What Backend::load takes. Empty if the driver gives none.
  virtual std::string binary() const = 0;
  // The largest work-group that the kernel can have.
  virtual int64_t most_group_items(std::string_view kernel) const = 0;
};

// A place in a RemoteBuffer, or none if that is null. A kernel's tensors start at multiples of 64 bytes.
struct Address {
  void* buffer = nullptr;
  size_t offset = 0;
};

// A kernel with the number and the size of its work-groups, or else a routine.
struct Task {
  const Module* module = nullptr;
  std::string_view kernel;  // A literal.
  int64_t groups = 0;
  int64_t group_items = 0;
  std::shared_ptr<const Routine> routine;
};

// Bytes that are passed by value and aligned to 4, or a tensor if there are none.
struct Argument {
  std::span<const std::byte> value;
  Address tensor;
};

// One stream's commands, which run in order. They may not start before `wait`, and all buffers that they use must live
// until then. What is not described here is as in Queue.
class Commands {
 public:
  virtual ~Commands() = default;

  virtual void upload(const void* source, Address target, size_t bytes) = 0;
  virtual void download(Address source, void* target, size_t bytes) = 0;
  virtual void copy(Address source, Address target, const Rows& rows) = 0;
  virtual void run(const Task& task, std::span<const Argument> arguments) = 0;
  // Has the next commands wait for what the process has put on the GPU's default stream so far.
  virtual void follow_default_stream() {}
  // Says that a buffer which earlier commands used is about to be freed.
  virtual void forget_buffers() {}
  // How often it has replayed commands in one launch.
  virtual int64_t replays() const { return 0; }

  virtual void wait() = 0;
  virtual void drain() noexcept = 0;
  virtual std::chrono::nanoseconds time(const std::function<void()>& enqueue) = 0;
};

// One GPU in use. Any thread may call it, and it must outlive all that it makes.
class Backend {
 public:
  struct Traits {
    std::string device;    // "opencl" or "cuda". The kernels start with the file of that name.
    std::string name;      // The hardware's.
    std::string detail;    // For people.
    std::string identity;  // Compiled kernels hold only for the same one.
    // Whether it is worth asking for such routines.
    bool has_products = false;
    bool has_convolutions = false;
    std::string missing;  // For people: the libraries that could not be loaded, and why.
  };

  virtual ~Backend() = default;
  virtual const Traits& traits() const = 0;

  // `purpose` is for the message if there is no room. There must be at least one byte.
  virtual std::unique_ptr<RemoteBuffer> allocate(size_t bytes, std::string_view purpose,
                                                 const void* contents) const = 0;
  // Whether those bytes are memory of this GPU's that the caller got elsewhere, and can serve as an Address's buffer.
  virtual bool holds(const void* /*start*/, size_t /*bytes*/) const { return false; }

  // Throws with the compiler's words if it does not build.
  virtual std::unique_ptr<Module> compile(const std::string& source) const = 0;
  // Null if the driver rejects it.
  virtual std::unique_ptr<Module> load(const std::string& binary) const = 0;

  // Null if no library does that.
  virtual std::shared_ptr<const Routine> plan(const ProductShape& /*shape*/) const { return nullptr; }
  virtual std::shared_ptr<const Routine> plan(const ConvolutionShape& /*shape*/) const { return nullptr; }
  virtual std::shared_ptr<const Routine> plan(const AttentionShape& /*shape*/) const { return nullptr; }

  virtual std::unique_ptr<Commands> open_commands() const = 0;
};

}  // namespace mxflow::runtime::gpu
