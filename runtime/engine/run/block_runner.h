// Running one block of a model.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/engine/plan/plan_cache.h"
#include "runtime/engine/run/step_runner.h"

namespace mxflow::runtime {

class ControlRunner;

// With a plan in hand and outputs that are large enough, a run allocates nothing.
class BlockRunner {
 public:
  BlockRunner(Frame& frame, const Block& block, int depth);
  BlockRunner(BlockRunner&&) noexcept;
  ~BlockRunner();

  // Plans as far as the inputs' shapes allow.
  OutputShapes prepare(std::span<const TensorView> inputs);
  // There is one output for each result, and no input may lie in one.
  void run(std::span<const TensorView> inputs, std::span<Tensor> outputs);

  size_t arena_bytes() const { return arena_.bytes().size(); }
  size_t cached_segments() const { return plans_.size(); }

 private:
  PlanContext plan_context() { return {frame_.schedule, block_, frame_.pool.threads(), frame_.table}; }
  void find_first_segment(std::span<const TensorView> inputs);
  void find_next_segment(std::span<const TensorView> learned);
  std::span<const TensorView> learn(const Segment& segment);
  void take_results(const Instruction& control, std::span<const TensorView> results);
  void grow_arena();
  void bind(std::span<const TensorView> inputs, std::span<Tensor> outputs);
  void collect(std::span<Tensor> outputs);
  void shape_output(std::span<Tensor> outputs, size_t port, const dfp::TensorType& type);

  Frame& frame_;
  const Block& block_;
  int depth_;
  PlanCache plans_;
  Tensor& arena_;
  StepRunner steps_;
  std::map<const Instruction*, std::unique_ptr<ControlRunner>> controls_;
  std::vector<PlanCache::Entry> chain_;  // The segments of the run at hand.

  // Kept only for their capacity.
  std::string key_;
  dfp::Ints sizes_;
  Views awaited_;
};

}  // namespace mxflow::runtime
