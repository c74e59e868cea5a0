// The cuda device through mxrun: choosing it, its cache, and what users are told when it cannot work.
#include "tests/support/devices.h"
#include "tests/tools/programs.h"

namespace mxflow::tools {
namespace {

class CudaTool : public ProgramTest {
 protected:
  CudaTool() {
    compile("net", R"(graph (%x: float32[1,5,5,8]) {
      %w = constant float32[3,3,8,8] random 1 %m = constant float32[8,8] random 2
      %c = conv(%x, %w) %y = matmul(%c, %m) yield %y })");
  }
};

TEST_F(CudaTool, NamesWhatIsMissing) {
  const std::string with = "MXFLOW_CUDA_LIBRARIES=$PWD/nvidia ";
  succeed("mkdir nvidia && echo > nvidia/libcuda.so.1");
  refuse(with + "mxrun net.dfp --device cuda", "cannot load NVIDIA's driver");
  EXPECT_TRUE(has(succeed(with + "mxrun --list-devices").out, "not available: cannot load NVIDIA's driver"));
  refuse("mxrun net.dfp --device cuda:x", "cuda:N", 2);
  EXPECT_TRUE(has(succeed("mxrun net.dfp --device cpu --tf32").err, "has no effect on cpu"));
}

#ifdef HAS_CUDA_DOUBLES
const std::string kOnDoubles = "MXFLOW_CUDA_LIBRARIES='" + test::cuda_doubles() + "' ";

TEST_F(CudaTool, ListsAndPicksGpusButNeverByItself) {
  const std::string two = kOnDoubles + "CUDA_DOUBLE_DEVICES=2 mxrun ";
  EXPECT_TRUE(has(succeed(two + "--list-devices").out, "\ncuda:1 "));
  EXPECT_EQ(report(two + "net.dfp --output-dir right")["device"], "cpu");
  EXPECT_EQ(report(two + "net.dfp --device cuda:1 --streams 2 --frames 6 --expect right")["device"], "cuda:1");
  refuse(two + "net.dfp --device cuda:2", "there is no device 'cuda:2'; CUDA has cuda:0 (");
  EXPECT_TRUE(has(succeed(two + "net.dfp --device cuda --tf32 --profile --frames 1").out, "tf32 matmul, by library"));
}

TEST_F(CudaTool, NamesWhyAGpuCannotBeUsed) {
  const std::string run = " mxrun net.dfp --device cuda";
  refuse(kOnDoubles + "CUDA_DOUBLE_DEVICES=0" + run, "finds no GPU");
  refuse(kOnDoubles + "CUDA_DOUBLE_DRIVER_VERSION=11080" + run, "is for CUDA 11.8, and mxflow needs 12.0");
  refuse(kOnDoubles + "CUDA_DOUBLE_CAPABILITY=61" + run, "needs compute capability 7.0");
  refuse(kOnDoubles + "CUDA_DOUBLE_MEMORY=1000" + run, "for a layer's weights");
}

TEST_F(CudaTool, RunsWithoutCublasAndCudnnAndSaysSo) {
  succeed("mxrun net.dfp --output-dir right && mkdir bad && echo | tee bad/libcudnn.so.9 bad/libcublasLt.so.13");
  const std::string err = succeed("MXFLOW_CUDA_LIBRARIES='bad:" + test::cuda_doubles() +
                                  "' mxrun net.dfp --device cuda --frames 3 --expect right")
                              .err;
  EXPECT_TRUE(has(err, "matrix products take slower kernels") && has(err, "convolutions take slower kernels")) << err;
}

TEST_F(CudaTool, KernelsAreCompiledOnce) {
  const std::string run = kOnDoubles + "MXFLOW_CACHE=cache mxrun net.dfp --device cuda --frames 1";
  const std::string entries = "find cache -type f -printf '%p %i\\n' | sort";
  succeed(run);
  const std::string before = succeed(entries).out;
  EXPECT_FALSE(before.empty());
  succeed(run);
  EXPECT_EQ(succeed(entries).out, before);
}
#endif

}  // namespace
}  // namespace mxflow::tools
