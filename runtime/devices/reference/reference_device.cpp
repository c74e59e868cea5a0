// The device that runs every node by itself on the reference kernels.
#include "runtime/devices/reference/reference_device.h"

#include "runtime/devices/host_executable.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime {
namespace {

class ReferenceKernels final : public KernelLibrary {
 public:
  Kernel reshape_plainly(const Call& call) const override { return reference::make_kernel(call); }
  std::optional<Kernel> reshape(std::span<const Call> calls, int /*threads*/) const override {
    return calls.size() == 1 ? std::optional(reference::make_kernel(calls[0])) : std::nullopt;
  }
};

class ReferenceDevice final : public Device {
 public:
  std::string name() const override { return "reference"; }
  std::string detail() const override { return "scalar"; }
  std::unique_ptr<Executable> prepare(const ir::Graph& model) const override {
    return make_host_executable(model, std::make_unique<ReferenceKernels>());
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace mxflow::runtime
