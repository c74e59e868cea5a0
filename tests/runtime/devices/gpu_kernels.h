// The fixture for the kernels of every GPU device.
#pragma once

#include <fmt/ranges.h>

#include "tests/runtime/devices/gpu_devices.h"
#include "tests/runtime/devices/kernel_test.h"

namespace mxflow::runtime::gpu {

class GpuKernels : public KernelTest, public ::testing::WithParamInterface<Kind> {
 protected:
  GpuKernels() { place_ = device_of(GetParam()); }
  std::unique_ptr<Device> device() const override { return test_device(GetParam(), settings_); }
  static int trials(int usual) { return is_under_oclgrind(GetParam()) ? usual / 6 : usual; }

  // All steps, with the transfers, for inputs that need not be floats. The outputs must be the reference's.
  std::string steps_of(const std::string& text, Tensors inputs = {}) {
    SCOPED_TRACE(text);
    const auto graph = std::move(ir::parse(text)[0]);
    if (inputs.empty()) inputs = test::random_inputs(*graph, random_() % 1000);
    const auto stream = std::move(device()->prepare(*graph)->open_streams(1, 1)[0]);
    Tensors outputs;
    stream->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs), tolerance_));
    std::vector<std::string> steps;
    stream->observe([&](const LayerRun& run) {
      const std::string& kernel = run.layer.kernel;
      steps.push_back(run.layer.device.empty() ? "host" : kernel.substr(0, kernel.find(", by library")));
    });
    stream->run(test::views(inputs), outputs);
    return format("{}", fmt::join(steps, ", "));
  }

  void expect_on_device(const std::string& text) { EXPECT_EQ(steps_of(text).find("host"), std::string::npos) << text; }

  Settings settings_{.takes_light_nodes = true};
};

}  // namespace mxflow::runtime::gpu
