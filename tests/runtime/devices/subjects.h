// The fixture for kernels that the cpu and the GPU devices all have.
#pragma once

#include "tests/runtime/devices/cpu_kernels.h"
#include "tests/runtime/devices/gpu_devices.h"

namespace mxflow::runtime {

struct Subject {
  std::string name;
  std::function<std::unique_ptr<Device>()> make;
  std::optional<gpu::Kind> kind;
};

inline std::vector<Subject> subjects() {
  std::vector<Subject> all;
  for (const cpu::Isa isa : cpu::float_isas())
    all.push_back({std::string(name_of(isa)), [isa] { return cpu::make_device(isa); }});
  for (const gpu::Kind kind : gpu::test_kinds()) {
    all.push_back({name_of(kind), [kind] { return test_device(kind, {.takes_light_nodes = true}); }, kind});
  }
  return all;
}

class SubjectTest : public KernelTest, public ::testing::WithParamInterface<Subject> {
 protected:
  SubjectTest() { place_ = GetParam().kind ? device_of(*GetParam().kind) : ""; }
  std::unique_ptr<Device> device() const override { return GetParam().make(); }
  int trials(int usual) const { return !place_.empty() && is_under_oclgrind(*GetParam().kind) ? usual / 20 : usual; }
};

}  // namespace mxflow::runtime
