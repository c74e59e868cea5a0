// Running frames of one model on the host's CPU, in one arena.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine/plan_cache.h"
#include "runtime/engine/thread_pool.h"

namespace mxflow::runtime {

// All that changes from frame to frame. With a plan in hand and outputs that are large enough, a frame allocates
// nothing.
class Executor {
 public:
  Executor(std::shared_ptr<const Schedule> schedule, int threads);

  // These three are as in Stream.
  void prepare(std::span<const TensorView> inputs);
  void run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs);
  void seed(uint64_t /*seed*/) {}
  void observe(std::function<void(const LayerRun&)> observer) { observer_ = std::move(observer); }

  size_t arena_bytes() const { return arena_.bytes().size(); }
  size_t cached_segments() const { return plans_.size(); }

 private:
  void begin_frame(std::span<const TensorView> inputs);
  void find_next_segment();
  void grow_arena();
  void set_aside_overlapping(std::span<const TensorView> inputs, std::vector<Tensor>& outputs);
  void bind(std::span<const TensorView> inputs, std::vector<Tensor>& outputs);
  void run_step(Step& step);
  void collect(std::vector<Tensor>& outputs);
  void shape_like(Tensor& tensor, const dfp::TensorType& type);

  std::shared_ptr<const Schedule> schedule_;
  ModelInfo ports_;
  ThreadPool pool_;
  PlanCache plans_;
  Tensor arena_;
  std::function<void(const LayerRun&)> observer_;

  // The frame at hand.
  std::vector<PlanCache::Entry> chain_;
  SlotTable table_;
  std::vector<const void*> addresses_;  // By value id.
  std::vector<Tensor> set_aside_;
  size_t steps_run_ = 0;

  // Kept only for their capacity.
  std::string key_;
  dfp::Ints sizes_;
  std::vector<const void*> step_inputs_;
  std::vector<void*> step_outputs_;
};

}  // namespace mxflow::runtime
