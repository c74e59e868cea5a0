// The cpu device: which tuned kernel runs which operator.
#include "runtime/devices/cpu/cpu_device.h"

#include "runtime/devices/host_executable.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime::cpu {
namespace {

class CpuKernels final : public KernelLibrary {
 public:
  Kernel make(const Call& call, int /*threads*/) const override { return reference::make_kernel(call); }
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(Isa isa) : isa_(isa) {}
  std::string name() const override { return "cpu"; }
  std::string detail() const override { return std::string(name_of(isa_)); }
  std::unique_ptr<Executable> prepare(const dfp::Model& model) const override {
    return make_host_executable(model, std::make_unique<CpuKernels>());
  }

 private:
  Isa isa_;
};

}  // namespace

std::unique_ptr<Device> make_device(Isa isa) { return std::make_unique<CpuDevice>(isa); }

}  // namespace mxflow::runtime::cpu
