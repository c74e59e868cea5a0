// The kernels that a device on the host's CPU offers the engine.
#pragma once

#include <optional>
#include <span>

#include "dfp-format/core/model.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime {

// The calls that one kernel would run: one, or those of a fused region.
struct Stage {
  std::vector<Call> calls;
  // Of all that this stage and those before it in a list make, nothing later needs more than this one's only result.
  bool can_end = false;
};

// One kernel for the first stages of a list. It takes the inputs of all their calls, and gives the last one's result.
struct Pipeline {
  size_t stages = 0;
  Kernel kernel;
};

// One library serves one model. After `absorb` it is constant, and all of the model's streams use it at once.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;

  // Sees every node once, before any plan, and may keep a constant operand in a form of its own. It then returns the
  // operand's index, and its kernels for that node must do without the operand's buffer.
  virtual std::optional<size_t> absorb(const dfp::Model& /*model*/, const dfp::Node& /*node*/) { return std::nullopt; }

  // A kernel that needs no pool, for what is computed while planning.
  virtual Kernel make_plain(const Call& call) const = 0;

  // `threads` is the size of the pool that the kernel will be given.
  virtual Kernel make(const Call& call, int threads) const = 0;

  // One kernel for the nodes of a fused region, of which only the last one's results are wanted; or nothing.
  virtual std::optional<Kernel> make_group(std::span<const Call> /*calls*/, int /*threads*/) const {
    return std::nullopt;
  }

  // The planner lists the stages that follow each other for as long as `may_pipeline` accepts them.
  virtual bool may_pipeline(const Stage& /*stage*/) const { return false; }
  virtual std::optional<Pipeline> make_pipeline(std::span<const Stage> /*stages*/, int /*threads*/) const {
    return std::nullopt;
  }
};

}  // namespace mxflow::runtime
