// Running one block of a model.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/engine/run/placed_tensor.h"
#include "runtime/engine/run/step_runner.h"

namespace mxflow::runtime {

class ControlRunner;

// With the shapes of the run before and outputs that are large enough, a run allocates nothing.
class BlockRunner {
 public:
  BlockRunner(Frame& frame, const Block& block, int depth);
  ~BlockRunner();

  // Plans as far as the inputs' shapes allow.
  OutputShapes prepare(std::span<const TensorView> inputs);
  // There is one output for each result, and no input may lie in one. That of an argument may be null, if the caller
  // does not want it copied. That of a remote result is its PlacedTensor's.
  void run(std::span<const TensorView> inputs, std::span<Tensor* const> outputs, const RemotePorts& remote);

  size_t arena_bytes() const { return level_.arena.bytes().size(); }
  const Plan& plan() const { return plan_; }

 private:
  std::span<const TensorView> learn(const Segment& segment, std::span<Tensor* const> outputs,
                                    const RemotePorts& remote);
  void make_room(const Segment& segment);
  void bind(const Segment& segment, std::span<const TensorView> inputs, std::span<Tensor* const> outputs);
  void bind_remote(Segment& segment, std::span<const TensorView> inputs, const RemotePorts& remote);
  void collect(std::span<Tensor* const> outputs, const RemotePorts& remote);
  void shape_output(Tensor& output, ValueId id);
  void shape_output(PlacedTensor& output, ValueId id);

  Frame& frame_;
  const Block& block_;
  int depth_;
  Level& level_;
  Plan plan_;
  StepRunner steps_;
  std::map<const Instruction*, std::unique_ptr<ControlRunner>> controls_;

  // Kept only for their capacity.
  dfp::Ints sizes_;
  Views learned_;
  std::vector<Tensor*> control_results_;
  RemotePorts control_ports_;
};

}  // namespace mxflow::runtime
