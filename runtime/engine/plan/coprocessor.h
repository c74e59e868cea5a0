// What the engine needs of a device that has memory of its own and works through a queue, such as a GPU.
#pragma once

#include <chrono>
#include <memory>

#include "runtime/engine/plan/kernel_library.h"
#include "runtime/engine/plan/remote_memory.h"

namespace mxflow::runtime {

// Of the tensors that kernels are given.
inline constexpr size_t kRemoteAlignment = 64;

// A coprocessor's memory, for tensors that outlive a frame. Any thread may use it, even when the coprocessor is gone.
class RemoteMemory {
 public:
  virtual ~RemoteMemory() = default;

  // There must be at least one byte.
  virtual std::unique_ptr<RemoteBuffer> allocate(size_t bytes) const = 0;
  // Whether its handles are addresses that the process's other libraries know too.
  virtual bool has_addresses() const = 0;
  // Whether such an address can serve as the handle of those bytes.
  virtual bool holds(const void* start, size_t bytes) const = 0;

  // These take handles for the remote side. They start after the work on the default stream, and return at their end.
  virtual void upload(const void* source, void* target, size_t bytes) const = 0;
  virtual void download(const void* source, void* target, size_t bytes) const = 0;
  virtual void copy(const void* source, void* target, const Rows& rows) const = 0;
};

// Bytes in a buffer of the coprocessor's, or in the arena if that is null. With a size of 0 there are none.
struct RemotePlace {
  void* buffer = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
  int64_t room = 0;      // Of a cache, as in Buffers.
  bool is_port = false;  // In a plan: the buffer is an argument's or a result's, and only a frame knows it.

  bool is_in_arena() const { return bytes > 0 && buffer == nullptr && !is_port; }
};

// The memory of one run, as in Buffers.
struct RemoteBuffers {
  std::span<const RemotePlace> inputs;
  std::span<const RemotePlace> outputs;
  RemotePlace scratch;
};

// The commands of one stream, which run in order. They need not start before `wait`.
class Queue {
 public:
  virtual ~Queue() = default;

  // Later commands use the arena of the blocks at that depth. It grows to `bytes`, and keeps its contents if asked.
  // No command may be waiting.
  virtual void use_arena(int depth, size_t bytes, bool keeps_contents) = 0;

  // The host must leave its side of these alone until `wait` returns, and not upload what a download has yet to bring.
  virtual void upload(const void* source, const RemotePlace& target) = 0;
  virtual void download(const RemotePlace& source, void* target) = 0;
  virtual void copy(const RemotePlace& source, const RemotePlace& target, const Rows& rows) = 0;
  // Has the next commands wait for what the process has put on the GPU's default stream so far.
  virtual void follow_default_stream() = 0;
  // Returns once all commands have ended, or throws if one failed.
  virtual void wait() = 0;
  // Returns once all commands have ended or been dropped, in whatever way.
  virtual void drain() noexcept = 0;

  // Runs the commands that `enqueue` adds, and returns how long they took by the coprocessor's own clock.
  virtual std::chrono::nanoseconds time(const std::function<void()>& enqueue) = 0;
};

struct RemoteKernel {
  std::function<void(Queue&, const RemoteBuffers&)> enqueue;
  size_t scratch_bytes = 0;
  std::vector<size_t> operands;  // The inputs that it reads.
  std::string name;
  // If it is set, the host first shows it one operand, and it throws for a fault in that.
  std::function<void(const void*)> check;
  size_t checked_operand = 0;
};

// Where a node should run.
enum class Affinity {
  kHost,
  kEither,  // So light that it goes where its operands are, or where its results are wanted.
  kCoprocessor,
};

// One serves one model. After `create`, all of the model's streams use it at once.
class Coprocessor {
 public:
  virtual ~Coprocessor() = default;

  virtual std::string name() const = 0;
  virtual Affinity affinity(const ir::Node& node) const = 0;
  // As in KernelLibrary, for the nodes that are not the host's. It must then never decline that node alone.
  virtual const Packed* create(const ir::Node& node) = 0;
  // A constant that has elements. It is known by its address, is copied the first time, and stays for as long as the
  // coprocessor does.
  virtual RemotePlace place_of_constant(const Tensor& value) const = 0;

  // One kernel for a node or a group. The host runs what it declines.
  virtual std::optional<RemoteKernel> reshape(std::span<const Call> calls) const = 0;

  virtual std::unique_ptr<Queue> open_queue() const = 0;
  // Always the same one.
  virtual std::shared_ptr<const RemoteMemory> memory() const = 0;
};

}  // namespace mxflow::runtime
