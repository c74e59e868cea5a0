// The table of devices.
#include "runtime/devices/device.h"

#include <array>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/reference_device.h"

namespace mxflow::runtime {
namespace {

struct Entry {
  std::string_view name;
  std::unique_ptr<Device> (*open)(const SessionOptions&);
};

std::unique_ptr<Device> open_cpu(const SessionOptions& options) {
  return cpu::make_device(cpu::chosen_isa(), options.winograd);
}
std::unique_ptr<Device> open_reference(const SessionOptions& /*options*/) { return make_reference_device(); }

constexpr std::array kDevices{Entry{"auto", open_cpu}, Entry{"cpu", open_cpu}, Entry{"reference", open_reference}};

}  // namespace

std::unique_ptr<Device> open_device(const SessionOptions& options) {
  std::string names;
  for (const Entry& entry : kDevices) {
    if (entry.name == options.device) return entry.open(options);
    names.append(names.empty() ? "" : ", ").append(entry.name);
  }
  fail(ErrorKind::kDevice, "there is no device {}; the devices are {}", quote(options.device), names);
}

}  // namespace mxflow::runtime

namespace mxflow {

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  names.reserve(runtime::kDevices.size());
  for (const runtime::Entry& entry : runtime::kDevices) names.emplace_back(entry.name);
  return names;
}

}  // namespace mxflow
