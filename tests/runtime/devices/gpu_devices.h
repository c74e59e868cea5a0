// The devices that run the GPU kernels: OpenCL with the sizes that each kind of hardware would get, and CUDA.
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "runtime/devices/gpu/cuda_device.h"
#include "runtime/devices/gpu/opencl/context.h"
#include "tests/support/devices.h"

namespace mxflow::runtime::gpu {

inline const opencl::Context& test_context() {
  static const auto& context = *new opencl::Context(opencl::all_hardware()[0]);
  return context;
}

enum class Kind { kOpenClAsGpu, kOpenClAsCpu, kCuda };

inline std::vector<Kind> test_kinds() {
  std::vector kinds{Kind::kOpenClAsGpu, Kind::kOpenClAsCpu};
  if (test::has_cuda()) kinds.push_back(Kind::kCuda);
  return kinds;
}

inline std::string name_of(Kind kind) {
  return kind == Kind::kCuda ? "cuda" : kind == Kind::kOpenClAsGpu ? "opencl_as_gpu" : "opencl_as_cpu";
}
inline std::string device_of(Kind kind) { return kind == Kind::kCuda ? "cuda" : "opencl"; }

// It checks every access, and is a thousand times slower than PoCL.
inline bool is_under_oclgrind(Kind kind) {
  return kind != Kind::kCuda && test_context().hardware().name.starts_with("Oclgrind");
}

// Without half arithmetic, weights in half are widened as they are for CUDA.
inline std::unique_ptr<Device> test_device(Kind kind, Settings settings) {
  // So that the doubles and compute-sanitizer also see a kernel that strays into its neighbour.
  settings.isolates_tensors = kind == Kind::kCuda || is_under_oclgrind(kind);
  if (kind == Kind::kCuda) return make_device("cuda", cuda_programs(0, settings.uses_half), settings);
  static auto& built = *new std::map<std::pair<Kind, bool>, Programs>;
  Tuning tuning =
      kind == Kind::kOpenClAsGpu ? Tuning{4, 64, true, {4, 2, 8, 8, 8}} : Tuning{16, 64, false, {6, 2, 8, 1, 0}};
  tuning.sums_in_half = test_context().hardware().has_half;
  const auto [programs, is_new] = built.try_emplace({kind, settings.uses_half}, test_context(), tuning);
  if (is_new) programs->second.build_all();
  if (is_new && settings.uses_half) programs->second.build_half();
  return make_device("opencl", programs->second, settings);
}

}  // namespace mxflow::runtime::gpu
