// The opencl device through mxrun: choosing it, its cache, and what users are told when it cannot work.
#include "tests/tools/programs.h"

namespace mxflow::tools {
namespace {

class OpenClTool : public ProgramTest {
 protected:
  OpenClTool() {
    compile("net", R"(graph (%x: float32[?0,8]) {
      %w = constant float32[8,8] random 1
      %axis = constant int64[] [0]
      %p = matmul(%x, %w)
      %y = cumulate(%p, %axis)
      yield %y })");
  }
};

TEST_F(OpenClTool, ListsAndPicksDevices) {
  const std::string list = succeed("mxrun --list-devices").out;
  EXPECT_TRUE(has(list, "\ncpu ") && has(list, "\nopencl:0 ") && has(list, "not available: cannot load the accel"))
      << list;
  succeed("mxrun net.dfp --device cpu --output-dir right");
  EXPECT_EQ(report("mxrun net.dfp --device opencl:0 --streams 3 --expect right")["device"], "opencl:0");
  refuse("mxrun net.dfp --device opencl:99", "there is no device 'opencl:99'; OpenCL has opencl:0 (");
  refuse("mxrun net.dfp --device opencl:x", "opencl:N", 2);
  EXPECT_TRUE(has(succeed("mxrun net.dfp --device cpu --half").err, "has no effect on cpu"));
}

TEST_F(OpenClTool, TheProfileShowsWhereEachLayerRan) {
  const nlohmann::json profile = report("mxrun net.dfp --device opencl --profile --frames 2")["profile"];
  std::string steps;
  for (const nlohmann::json& layer : profile["layers"]) {
    steps += (layer["device"].is_null() ? "host" : layer["kernel"].get<std::string>()) + ' ';
    EXPECT_EQ(layer["runs"], 1);
  }
  EXPECT_EQ(steps, "upload matmul download host ");
  EXPECT_GT(profile["layers"][1]["ms"], 0);
  EXPECT_NEAR(profile["device_share"], 128.0 / 136, 1e-6);
  EXPECT_TRUE(
      has(succeed("mxrun net.dfp --device opencl --profile").out, "94.12% of the arithmetic ran on the device"));
}

TEST_F(OpenClTool, ANewShapeCompilesNothingAndADamagedCacheIsRebuilt) {
  const std::string run = "MXFLOW_CACHE=cache mxrun net.dfp --device opencl --frames 1";
  const std::string entries = "stat -c '%n %i' cache/mxflow-entries/*.opencl";
  succeed(run);
  const std::string before = succeed(entries).out;
  succeed("mxrun net.dfp --device cpu --input-shape 300,8 --output-dir right");
  const std::string checked = run + " --input-shape 300,8 --expect right";
  succeed(checked);
  EXPECT_EQ(succeed(entries).out, before);

  // Every entry but the tuning's, which is the shortest, gets other bytes in its middle.
  succeed(
      "for file in $(find cache -type f -size +2); do printf damaged | dd of=$file bs=1 seek=200 conv=notrunc; done");
  ASSERT_EQ(shell("grep -lr damaged cache").status, 0);
  succeed(checked);
  succeed("truncate -s 5 cache/mxflow-entries/*.opencl");
  succeed(checked);
  EXPECT_GE(std::stoi(succeed("find cache -type f -size +2 | wc -l").out), 4);
  succeed("touch file && MXFLOW_CACHE=file/cache mxrun net.dfp --device opencl --frames 1");
}

TEST_F(OpenClTool, NamesWhyItCannotWork) {
  const std::string run = " mxrun net.dfp --device opencl";
  refuse("MXFLOW_OPENCL_LIBRARY=./none.so" + run, "cannot load the OpenCL library: ./none.so");
  refuse("MXFLOW_OPENCL_LIBRARY=libm.so.6" + run, "the OpenCL library lacks clGetPlatformIDs");
  refuse("mkdir empty && OCL_ICD_VENDORS=$PWD/empty" + run, "there is no OpenCL device: no driver is installed");
  EXPECT_TRUE(has(succeed("OCL_ICD_VENDORS=$PWD/empty mxrun --list-devices").out, "no driver is installed"));
  succeed("MXFLOW_OPENCL_LIBRARY=./none.so mxrun net.dfp");

  const std::string pocl = "OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd ";
  refuse(pocl + "MXFLOW_CACHE=fresh POCL_EXTRA_BUILD_FLAGS=-Dfinish=" + run, "cannot build the kernels: error");
  compile("large", R"(graph (%x: float32[20000,1], %y: float32[1,20000]) {
    %p = matmul(%x, %y) %z = matmul(%p, %x) yield %z })");
  refuse(pocl + "POCL_MEMORY_LIMIT=1 mxrun large.dfp --device opencl", "is out of memory: a frame's tensors need 152");
}

}  // namespace
}  // namespace mxflow::tools
