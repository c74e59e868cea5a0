// The table of devices.
#include "runtime/api/device_table.h"

#include <array>

#include "dfp-format/base/fail.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/gpu/cuda_device.h"
#include "runtime/devices/gpu/opencl/opencl_device.h"
#include "runtime/devices/mxa/mxa_device.h"
#include "runtime/devices/reference/reference_device.h"

namespace mxflow::runtime {
namespace {

void refuse_vendor_dfp(const Contents& contents) {
  if (contents.vendor) {
    unsupported("{}; for another device, compile its ONNX model with mxcc", contents.vendor->needs());
  }
}

OpenDevice open_cpu(const Contents& contents, const SessionOptions& options) {
  refuse_vendor_dfp(contents);
  return {cpu::make_device(cpu::chosen_isa(), options.winograd)};
}

OpenDevice open_reference(const Contents& contents, const SessionOptions& /*options*/) {
  refuse_vendor_dfp(contents);
  return {make_reference_device()};
}

OpenDevice open_sim(const Contents& contents, const SessionOptions& options) {
  refuse_vendor_dfp(contents);
  return {open_accelerator("sim", Driver::virtual_path(), contents.program, options)};
}

OpenDevice open_mxa(const Contents& contents, const SessionOptions& options) {
  if (contents.vendor) return {open_vendor_dfp("mxa", Driver::system_path(), *contents.vendor, options)};
  return {open_accelerator("mxa", Driver::system_path(), contents.program, options)};
}

OpenDevice open_opencl(const Contents& contents, const SessionOptions& options) {
  refuse_vendor_dfp(contents);
  return opencl::open(options);
}

OpenDevice open_nvidia(const Contents& contents, const SessionOptions& options) {
  refuse_vendor_dfp(contents);
  return gpu::open_cuda(options);
}

OpenDevice open_best(const Contents& contents, const SessionOptions& options) {
  if (contents.vendor) return open_mxa(contents, options);
  std::string note;
  if (contents.program.is_mapped(options.model) && Driver::is_expected()) {
    try {
      return open_mxa(contents, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDevice || contents.program.models.empty()) throw;
      note = error.what();
    }
  }
  return {open_cpu(contents, options).device, note};
}

using Infos = std::vector<DeviceInfo>;

Infos list_cpu() { return {{"cpu", std::string(cpu::name_of(cpu::chosen_isa()))}}; }

Infos list_reference() { return {{"reference", "plain loops, for checking"}}; }

Infos list_sim() {
  Driver::load(Driver::virtual_path());
  return {{"sim", "the accelerator's simulator"}};
}

Infos list_mxa() {
  const Driver& driver = Driver::load(Driver::system_path());
  return {{"mxa", fmt::format("{} of {}'s modules", driver.list_modules().size(), quote(driver.path()))}};
}

struct Entry {
  std::string_view name;
  OpenDevice (*open)(const Contents&, const SessionOptions&);
  Infos (*list)() = nullptr;
  bool is_numbered = false;  // As in "opencl:1" or "mxa:0,2".
};

constexpr std::array kDevices{Entry{"auto", open_best},
                              Entry{"cpu", open_cpu, list_cpu},
                              Entry{"reference", open_reference, list_reference},
                              Entry{"sim", open_sim, list_sim, true},
                              Entry{"mxa", open_mxa, list_mxa, true},
                              Entry{"opencl", open_opencl, opencl::list, true},
                              Entry{"cuda", open_nvidia, gpu::list_cuda, true}};

}  // namespace

OpenDevice open_device(const Contents& contents, const SessionOptions& options) {
  std::string names;
  for (const Entry& entry : kDevices) {
    const size_t end = entry.is_numbered ? options.device.find(':') : std::string::npos;
    if (entry.name == options.device.substr(0, end)) return entry.open(contents, options);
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

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> all;
  for (const runtime::Entry& entry : runtime::kDevices) {
    if (entry.list == nullptr) continue;
    try {
      for (DeviceInfo& info : entry.list()) all.push_back(std::move(info));
    } catch (const Error& error) {
      all.push_back({std::string(entry.name), "", error.what()});
    }
  }
  return all;
}

}  // namespace mxflow
