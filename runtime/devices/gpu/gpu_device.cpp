// A GPU as a device.
#include "runtime/devices/gpu/gpu_device.h"

#include <charconv>

#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/host_executable.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime::gpu {
namespace {

class GpuDevice final : public Device {
 public:
  GpuDevice(std::string name, const Programs& programs, const Settings& settings)
      : name_(std::move(name)), programs_(programs), settings_(settings) {}

  std::string name() const override { return name_; }
  std::string detail() const override {
    return programs_.backend.traits().detail + (settings_.uses_half ? ", half" : "") +
           (settings_.uses_tf32 ? ", tf32" : "");
  }
  // A stream mostly waits for its queue, so all may have a frame in flight, however few the threads.
  std::unique_ptr<Executable> prepare(const ir::Graph& stored) const override {
    const ir::Graph model = adapt_to_device(
        stored, [](const ir::Graph& /*graph*/) { return [](const ir::Node& /*product*/) { return true; }; });
    return make_host_executable(model, cpu::make_library(cpu::chosen_isa(), false), Turns::kAllAtOnce,
                                make_coprocessor(programs_, settings_));
  }

 private:
  std::string name_;
  const Programs& programs_;
  Settings settings_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::string name, const Programs& programs, const Settings& settings) {
  return std::make_unique<GpuDevice>(std::move(name), programs, settings);
}

size_t index_among(const std::vector<DeviceInfo>& all, std::string_view name, std::string_view family) {
  size_t index = 0;
  if (const size_t colon = name.find(':'); colon != std::string_view::npos) {
    const char* last = std::to_address(name.end());
    const auto [end, error] = std::from_chars(std::to_address(name.begin()) + colon + 1, last, index);
    if (error != std::errc() || end != last) index = all.size();
  }
  if (index >= all.size()) {
    std::string names;
    for (const DeviceInfo& info : all)
      names += fmt::format("{}{} ({})", names.empty() ? "" : ", ", info.name, info.detail);
    fail(ErrorKind::kDevice, "there is no device {}; {} has {}", quote(name), family, names);
  }
  const DeviceInfo& info = all[index];
  if (!info.problem.empty()) fail(ErrorKind::kDevice, "cannot use {} ({}): {}", info.name, info.detail, info.problem);
  return index;
}

}  // namespace mxflow::runtime::gpu
