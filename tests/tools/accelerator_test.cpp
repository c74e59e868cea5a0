// The accelerator's flags of mxcc and mxrun, and mxinspect's text and JSON.
#include <fmt/format.h>

#include "tests/runtime/mxa/vendor_files.h"
#include "tests/support/networks.h"
#include "tests/tools/programs.h"

namespace mxflow::tools {
namespace {

class Accelerator : public ProgramTest {
 protected:
  void SetUp() override { compile("net", test::classifier("net")); }

  std::vector<int> bits_with(const std::string& file_text) const {
    folder_.write("bits.json", file_text);
    const nlohmann::json summary = report("mxcc net.mxir --weight-bits bits.json");
    std::vector<int> bits;
    for (const auto& layer : summary["models"][0]["mapping"]["layers"]) {
      if (layer["weight_bits"] > 0) bits.push_back(layer["weight_bits"]);
    }
    return bits;
  }
};

TEST_F(Accelerator, AllThreeToolsGiveTheSameEstimateAndCallItOne) {
  const nlohmann::json estimate = report("mxcc net.mxir --chips 2")["models"][0]["estimated"];
  EXPECT_EQ(estimate["chips"], 2);
  EXPECT_GT(estimate["fps"], 0);
  EXPECT_EQ(report("mxinspect net.dfp")["models"][0]["estimated"], estimate);
  const nlohmann::json ran = report("mxrun net.dfp --device sim --frames 2");
  EXPECT_EQ(ran["device"], "sim");
  EXPECT_EQ(ran["estimated"], estimate);
  EXPECT_EQ(report("mxrun net.dfp --frames 1")["estimated"], estimate);
  for (const char* command : {"mxcc net.mxir", "mxinspect net.dfp", "mxrun net.dfp --device sim --frames 1"}) {
    EXPECT_PRED2(has, succeed(command).out, "estimate") << command;
  }
  succeed("mxcc net.mxir --target cpu");
  EXPECT_FALSE(report("mxrun net.dfp --frames 1").contains("estimated"));
}

TEST_F(Accelerator, TheSummarySaysWhichNodesStayOnTheCpuAndWhy) {
  folder_.write("tail.mxir", R"(graph (%x: float32[1,8]) {
    %w = constant float32[8,8] random 1
    %a = matmul(%x, %w) from MatMul "dense"
    %y = softmax(%a) from Softmax "odds"
    yield %y
  })");
  for (const char* command : {"mxcc tail.mxir", "mxinspect tail.dfp", "mxinspect tail.dfp --layers"}) {
    const std::string text = succeed(command).out;
    EXPECT_PRED2(has, text, "odds");
    EXPECT_PRED2(has, text, "the accelerator has no softmax");
  }
}

TEST_F(Accelerator, AModelThatDoesNotFitIsAnErrorOnlyWhenTheAcceleratorIsAskedFor) {
  folder_.write("large.mxir", test::dense_chain(11, 1000));
  refuse("mxcc large.mxir --chips 1 --target mxa", "it would fit with --chips 2");
  EXPECT_FALSE(exists("large.dfp"));
  EXPECT_PRED2(has, succeed("mxcc large.mxir --chips 1").err, "it would fit with --chips 2");
  refuse("mxrun large.dfp --device sim", "it would fit with --chips 2");
  EXPECT_EQ(report("mxrun large.dfp --frames 1")["device"], "cpu");
}

TEST_F(Accelerator, RefusesFlagsThatMakeNoSense) {
  refuse("mxcc net.mxir --chips 5", "5", 2);
  refuse("mxcc net.mxir --weight-bits 6", "not 4, 8, 16, auto or a file", 2);
  refuse("mxcc net.mxir --target gpu", "not all, cpu or mxa", 2);
  refuse("mxcc net.mxir --target cpu --chips 2", "which --target cpu leaves out", 2);
  refuse("mxrun net.dfp --device sim --chips 2", "compiled for 1 chip");
  refuse("mxinspect net.dfp --accuracy", "needs --input", 2);
  refuse("mxinspect net.dfp --html net.dfp", "net.dfp");
  refuse("mxinspect net.mxir", "net.mxir");
}

TEST_F(Accelerator, ReadsWeightBitsAsEditorsSaveThem) {
  const std::vector<int> wanted{16, 4, 4, 8};
  EXPECT_EQ(bits_with(R"({"default": 4, "layers": {"stem": 16, "dense": 8}})"), wanted);
  EXPECT_EQ(
      bits_with("\xef\xbb\xbf{\r\n// The first.\r\n\"layers\": {\"stem\": \"16\", \"dense\": 8.0},\r\n\"default\": 4}"),
      wanted);
  EXPECT_EQ(bits_with("{}"), (std::vector<int>{8, 8, 8, 8}));
}

TEST_F(Accelerator, NamesTheFaultInAWeightBitsFile) {
  for (const auto& [text, cause] : {std::pair{R"({"layers": {"stem": 5}})", "'stem' must be 4, 8 or 16, not 5"},
                                    {R"({"layers": {"stem": 4, "stem": 8}})", "'stem' is given twice"},
                                    {R"({"layers": {"stam": 4}})", "given for 'stam', but no layer"},
                                    {R"({"stem": 4})", "'stem' does not fit the form"},
                                    {R"({"default": 4)", "it is not JSON"}}) {
    folder_.write("bits.json", text);
    refuse("mxcc net.mxir --weight-bits bits.json", cause);
  }
}

TEST_F(Accelerator, AccuracyWritesBitsThatMxccTakes) {
  save("samples/a.npy", test::inputs_for(test::classifier(), 1)[0]);
  save("samples/b.npy", test::inputs_for(test::classifier(), 2)[0]);
  succeed("mxcc net.mxir --weight-bits 4");
  const nlohmann::json before = report("mxinspect net.dfp --accuracy --input samples")["accuracy"];
  EXPECT_EQ(before["samples"], 2);
  EXPECT_EQ(before["ranking"].size(), 4);
  succeed("mxcc net.mxir --weight-bits net.weight-bits.json");
  const double after = report("mxinspect net.dfp --accuracy --input samples")["accuracy"]["error"];
  EXPECT_TRUE(exists("net.weight-bits.2.json"));
  refuse("mxinspect net.dfp --input-shape 1,2", "need --accuracy", 2);
  EXPECT_NEAR(after, before["suggestion"]["error"], 1e-6);
  EXPECT_LT(after, before["error"].get<double>() / 3);
}

TEST_F(Accelerator, RunsEitherModelOfOneProgram) {
  compile("chain", test::dense_chain(2, 16));
  succeed("mxcc net.mxir chain.mxir -o both.dfp");
  for (const std::string model : {"net", "chain"}) {
    succeed(fmt::format("mxrun {0}.dfp --device sim --frames 1 --output-dir {0}", model));
    succeed(fmt::format("mxrun both.dfp --device sim --streams 3 --frames 9 --tolerance 0 --model {0} --expect {0}",
                        model));
  }
}

TEST_F(Accelerator, RunsAllModelsAtOnceOnSeveralModules) {
  compile("chain", test::dense_chain(2, 16));
  const nlohmann::json compiled = report("mxcc net.mxir chain.mxir -o both.dfp")["models"];
  const nlohmann::json one = report("mxrun both.dfp --device sim --frames 7 --threads 3");
  const nlohmann::json two = report("mxrun both.dfp --device sim:0,1 --frames 7 --streams 2");
  EXPECT_EQ(one["model"], "net");
  ASSERT_EQ(one["models"].size(), 2);
  EXPECT_EQ(one["models"][1]["model"], "chain");
  for (const int model : {0, 1}) {
    const nlohmann::json& ran = one["models"][model];
    EXPECT_EQ(ran["frames"], 7);
    EXPECT_EQ(ran["threads"], 2 - model);
    EXPECT_LE(ran["estimated"]["fps"], compiled[model]["estimated"]["fps"]);
    EXPECT_EQ(two["models"][model]["device"], "sim:0,1");
    EXPECT_NEAR(two["models"][model]["estimated"]["fps"].get<double>() / ran["estimated"]["fps"].get<double>(), 2,
                1e-4);
  }
  EXPECT_PRED2(has, succeed("mxrun both.dfp --frames 1").out, "all 2 models together");
  for (const char* flags : {"--model 0", "--output-dir out", "--profile"}) {
    const nlohmann::json ran = report(fmt::format("mxrun both.dfp --frames 1 {}", flags));
    EXPECT_FALSE(ran.contains("models")) << flags;
    EXPECT_EQ(ran["estimated"], compiled[0]["estimated"]);
  }
  refuse("MXFLOW_SIM_FAULT=lost:5 mxrun both.dfp --device sim", "lost");
  refuse("mxrun both.dfp --device sim:0,0", "once and by number");
}

TEST_F(Accelerator, EndsEachFaultWithAnError) {
  refuse("MXFLOW_SIM_FAULT=busy mxrun net.dfp --device sim", "busy");
  refuse("MXFLOW_SIM_FAULT=timeout:9 mxrun net.dfp --device sim --streams 4 --device-timeout 200", "within 200 ms");
  refuse("MXFLOW_SIM_FAULT=lost:9 mxrun net.dfp --device sim --streams 4", "lost");
  refuse("MXFLOW_SIM_FAULT=chips:0 mxrun net.dfp --device sim", "the accelerator has 0");
  refuse("MXFLOW_DRIVER=./absent.so mxrun net.dfp --device mxa", "absent.so");
}

TEST_F(Accelerator, HandsAVendorsDfpToItsDriver) {
  folder_.write("vendor.dfp", test::VendorFile().version5());
  for (const char* command : {"MXFLOW_DRIVER=./absent.so mxrun vendor.dfp", "mxinspect vendor.dfp"}) {
    refuse(command, "is a DFP from MemryX's own compiler");
  }
  const test::ScopedVariable manager("MXFLOW_MXA_MANAGER", folder_.path("socket"));
  const test::ScopedVariable power("MXFLOW_POWER_CONF", folder_.path("power.conf"));
  const nlohmann::json ran = report(
      R"(MXFLOW_DRIVER="$MXFLOW_TEST_PROGRAMS/../tests/libmock_driver.so" mxrun vendor.dfp --streams 2 --output-dir out)");
  EXPECT_EQ(ran["device"], "mxa");
  EXPECT_FALSE(ran.contains("estimated"));
  EXPECT_EQ(load("out/output_1.npy").shape(), (dfp::Ints{1, 1, 2, 3}));
  const std::string mock = R"(MXFLOW_DRIVER="$MXFLOW_TEST_PROGRAMS/../tests/libmock_driver.so" )";
  EXPECT_EQ(report(mock + "mxrun vendor.dfp --frames 5")["models"].at(1)["model"], "vendor_1");
}

}  // namespace
}  // namespace mxflow::tools
