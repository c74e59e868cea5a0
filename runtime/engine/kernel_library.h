// The kernels that a device on the host's CPU offers the engine.
#pragma once

#include <optional>
#include <span>

#include "dfp-format/model.h"
#include "runtime/engine/kernel.h"

namespace mxflow::runtime {

// One library serves one model. After `absorb` it is constant, and all of the model's streams use it at once.
class KernelLibrary {
 public:
  virtual ~KernelLibrary() = default;

  // Sees every node once, before any plan, and may keep a constant operand in a form of its own. It then returns the
  // operand's index, and its kernels for that node must do without the operand's buffer.
  virtual std::optional<size_t> absorb(const dfp::Model& /*model*/, const dfp::Node& /*node*/) { return std::nullopt; }

  // `threads` is the size of the pool that the kernel will be given.
  virtual Kernel make(const Call& call, int threads) const = 0;

  // One kernel for the nodes of a fused region, of which only the last one's results are wanted; or nothing.
  virtual std::optional<Kernel> make_group(std::span<const Call> /*calls*/, int /*threads*/) const {
    return std::nullopt;
  }
};

}  // namespace mxflow::runtime
