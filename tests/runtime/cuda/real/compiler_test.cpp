// NVIDIA's own compiler on all kernels.
#include "runtime/devices/gpu/cuda/compiler.h"

#include "runtime/devices/gpu/cuda_device.h"
#include "tests/support/harness.h"
#include "tests/support/networks.h"

namespace mxflow::runtime::cuda {
namespace {

const Nvrtc& real_nvrtc() {
  const test::ScopedVariable variable("MXFLOW_CUDA_LIBRARIES", "");
  static const Nvrtc nvrtc({CUDA_TOOLKIT "/lib/libnvrtc.so.13"});
  return nvrtc;
}

TEST(Nvrtc, CompilesEveryKernelForAmpereAndHopper) {
  for (const std::string& source : gpu::sources_of("cuda", gpu::kCudaTuning, true)) {
    for (const int architecture : {80, 90})
      EXPECT_TRUE(real_nvrtc().compile(source, architecture).starts_with("\177ELF"));
  }
}

TEST(Nvrtc, GivesPtxForAGpuThatIsNewerThanItself) {
  EXPECT_NE(real_nvrtc().compile(R"(extern "C" __global__ void k() {})", 990).find(".entry k"), std::string::npos);
  EXPECT_EQ(real_nvrtc().target_for(20), 0);
}

TEST(Nvrtc, AFailedBuildGivesTheCompilersWords) {
  EXPECT_TRUE(test::fails_with("\"nothing\" is undefined",
                               [] { real_nvrtc().compile("__global__ void k() { nothing; }", 90); }));
}

}  // namespace
}  // namespace mxflow::runtime::cuda
