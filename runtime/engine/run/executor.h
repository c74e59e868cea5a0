// Running frames of one model on the host's CPU.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/engine/run/block_runner.h"
#include "runtime/engine/run/gpu_port_binder.h"
#include "runtime/engine/run/port_memory.h"

namespace mxflow::runtime {

// All that changes from frame to frame. With the shapes of the frame before and outputs that are large enough, a frame
// allocates nothing.
class Executor {
 public:
  Executor(std::shared_ptr<const Schedule> schedule, int threads,
           ThreadPool::Workers workers = ThreadPool::Workers::kOwn);

  // These four are as in Stream.
  OutputShapes prepare(std::span<const TensorView> inputs);
  void run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options = {});
  void seed(uint64_t seed);
  void observe(std::function<void(const LayerRun&)> observer) { frame_.observer = std::move(observer); }

  const BlockRunner& body() const { return body_; }
  ThreadPool& pool() { return frame_.pool; }
  const Queue* queue() const { return frame_.queue.get(); }

 private:
  void run_with_state(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, GpuPorts* gpu);
  void run_body(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, GpuPorts* gpu);

  std::shared_ptr<const Schedule> schedule_;
  const ModelInfo& ports_;
  Frame frame_;
  BlockRunner body_;
  PortMemory port_memory_;
  std::vector<Tensor*> outputs_;  // The caller's, or the state's.
  GpuPortBinder gpu_ports_;
  RemotePorts remote_;
};

}  // namespace mxflow::runtime
