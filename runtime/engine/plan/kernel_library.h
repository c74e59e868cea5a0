// The kernels that a device on the host's CPU offers the engine.
#pragma once

#include <optional>
#include <span>

#include "dfp-format/graph/graph.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime {

// The calls that one kernel would run: one, or those of a fused group.
struct Stage {
  std::vector<Call> calls;
  // Of all that this stage and those before it in a list make, nothing later needs more than this one's only result.
  bool can_end = false;
};

// How many of Buffers::inputs they take.
inline size_t count_inputs(std::span<const Call> calls) {
  size_t count = 0;
  for (const Call& call : calls) count += call.inputs.size();
  return count;
}
inline size_t count_inputs(std::span<const Stage> stages) {
  size_t count = 0;
  for (const Stage& stage : stages) count += count_inputs(stage.calls);
  return count;
}

// One kernel for the first stages of a list. It takes the inputs of all their calls, and gives the last one's result.
struct Pipeline {
  size_t stages = 0;
  Kernel kernel;
};

// One library serves one model. After `create` it is constant, and all of the model's streams use it at once. What it
// answers must follow from its arguments alone, since the engine asks once for all nodes that are alike.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;

  // Sees every node once, before any shape. It may pack a constant operand, and then keeps that.
  virtual const Packed* create(const ir::Node& /*node*/) { return nullptr; }
  // Is asked once for each constant that is needed as it is. The result need not outlive the library.
  virtual dfp::TensorPtr load(const ir::Value& constant) { return constant.load(); }

  // One kernel for a node, or for a group of which only the last node's results are wanted. It may decline a group.
  // `threads` is the size of the pool that the kernel will be given.
  virtual std::optional<Kernel> reshape(std::span<const Call> calls, int threads) const = 0;
  // A kernel that needs no pool and nothing packed, for what is computed while planning.
  virtual Kernel reshape_plainly(const Call& call) const = 0;

  // The engine lists the stages that follow each other for as long as `may_pipeline` accepts each by its calls. It must
  // not accept one whose tensors may have spare room.
  virtual bool may_pipeline(const Stage& /*stage*/) const { return false; }
  virtual std::optional<Pipeline> reshape_pipeline(std::span<const Stage> /*stages*/, int /*threads*/) const {
    return std::nullopt;
  }
};

}  // namespace mxflow::runtime
