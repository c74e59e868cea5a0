// The OpenCL kernels with the sizes that each kind of device would get, all on the first device at hand.
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "runtime/devices/gpu/opencl/opencl_device.h"

namespace mxflow::runtime::opencl {

inline const Context& test_context() {
  static const auto& context = *new Context(all_hardware()[0]);
  return context;
}

// It checks every access, and is a thousand times slower than PoCL.
inline bool is_under_oclgrind() { return test_context().hardware().name.starts_with("Oclgrind"); }

enum class Sizes { kGpu, kCpu };

inline std::unique_ptr<Device> test_device(Sizes sizes, Settings settings) {
  static auto& built = *new std::map<std::pair<Sizes, bool>, Programs>;
  const Tuning tuning =
      sizes == Sizes::kGpu ? Tuning{4, 64, true, {4, 2, 8, 8, 8}} : Tuning{16, 64, false, {6, 2, 8, 1, 0}};
  const auto [programs, is_new] = built.try_emplace({sizes, settings.uses_half}, test_context(), tuning);
  if (is_new) programs->second.build_all();
  if (is_new && settings.uses_half) {
    EXPECT_EQ(programs->second.try_to_build_half(), std::nullopt);
  }
  settings.isolates_tensors = is_under_oclgrind();
  return make_device("opencl", programs->second, settings);
}

}  // namespace mxflow::runtime::opencl
