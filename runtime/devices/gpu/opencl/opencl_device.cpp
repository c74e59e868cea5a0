// A GPU, or any other OpenCL device.
#include "runtime/devices/gpu/opencl/opencl_device.h"

#include <map>
#include <mutex>

#include "runtime/devices/gpu/opencl/tuning.h"

namespace mxflow::runtime::opencl {
namespace {

struct Built {
  Built(const Context& context, bool with_half) : programs(context, tune(context)) {
    programs.build_all();
    try {
      if (with_half) programs.build_half();
    } catch (const Error& error) {
      half_failure = error.what();
    }
  }

  gpu::Programs programs;
  std::optional<std::string> half_failure;
};

// They stay until the process ends, since building them again is slow even from the cache.
const Built& programs_for(size_t index, bool with_half) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<size_t, Context>;
  static auto& built = *new std::map<std::pair<size_t, bool>, const Built>;
  const std::lock_guard lock(mutex);
  const Context& context = contexts.try_emplace(index, all_hardware()[index]).first->second;
  return built.try_emplace({index, with_half}, context, with_half).first->second;
}

}  // namespace

OpenDevice open(const SessionOptions& options) {
  const size_t index = gpu::index_among(list(), options.device, "OpenCL");
  const Hardware& hardware = all_hardware()[index];
  const Built& built = programs_for(index, options.half && hardware.has_half);
  std::string note;
  if (options.half && !hardware.has_half)
    note = quote(hardware.name) + " has no half precision, so it computes in float32";
  if (built.half_failure) note = "half precision does not work, so it computes in float32: " + *built.half_failure;
  return {gpu::make_device(options.device, built.programs, {.uses_half = options.half && note.empty()}), note};
}

std::vector<DeviceInfo> list() {
  std::vector<DeviceInfo> infos;
  for (const Hardware& hardware : all_hardware()) {
    infos.push_back({fmt::format("opencl:{}", infos.size()),
                     fmt::format("{}, {} MiB{}", hardware.detail(), hardware.memory_bytes >> 20,
                                 hardware.has_half ? ", has half" : ""),
                     hardware.problem});
  }
  return infos;
}

}  // namespace mxflow::runtime::opencl
