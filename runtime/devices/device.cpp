// The table of devices.
#include "runtime/devices/device.h"

#include <array>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/reference_device.h"

namespace mxflow::runtime {
namespace {

struct Entry {
  std::string_view name;
  std::unique_ptr<Device> (*open)();
};

std::unique_ptr<Device> open_cpu() { return cpu::make_device(cpu::chosen_isa()); }

constexpr std::array kDevices{Entry{"auto", open_cpu}, Entry{"cpu", open_cpu},
                              Entry{"reference", make_reference_device}};

}  // namespace

std::unique_ptr<Device> open_device(std::string_view name) {
  std::string names;
  for (const Entry& entry : kDevices) {
    if (entry.name == name) return entry.open();
    names.append(names.empty() ? "" : ", ").append(entry.name);
  }
  fail(ErrorKind::kDevice, "there is no device {}; the devices are {}", quote(name), names);
}

}  // namespace mxflow::runtime
