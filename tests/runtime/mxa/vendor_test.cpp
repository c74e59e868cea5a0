// Handing a DFP from the vendor's compiler to the vendor's driver, for which a mock stands in.
#include <filesystem>
#include <fstream>

#include "dfp-format/platform/libraries.h"
#include "tests/support/networks.h"
#include "tests/support/system/system.h"

namespace mxflow::test {
namespace {

using Calls = std::vector<std::string>;

class Vendor : public ::testing::Test {
 protected:
  Vendor() {
    inputs_.push_back(
        dfp::tensor_from_ints(ElementType::kUint8, {1, 2, 2, 3}, dfp::Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 128, 255}));
    inputs_.push_back(floats({1, 1, 2, 4}, {1, 2, 3, 4, -5, 6, 7, 0.5}));
  }

  // Those since this was last called.
  Calls calls() const {
    Calls all;
    std::ifstream file(folder_.path("log"));
    for (std::string line; std::getline(file, line);) all.push_back(line);
    file.close();
    std::filesystem::remove(folder_.path("log"));
    return all;
  }

  TemporaryFolder folder_;
  ScopedVariable driver_{"MXFLOW_DRIVER", (program_folder() / platform::library_file("mock_driver")).string()};
  ScopedVariable log_{"MOCK_DRIVER_LOG", folder_.path("log")};
  std::string contents_ = std::string("\6\0\0\0\0\0\0\0", 8) + "all that follows is the vendor's own";
  std::string path_ = folder_.write("vendor.dfp", contents_);
  Tensors inputs_;
};

TEST_F(Vendor, MakesTheDriversCallsInTheirOrder) {
  run(Program::load(path_), inputs_, {.device_timeout_ms = 250});
  EXPECT_EQ(calls(), (Calls{"operation_get_device_count",
                            "trylock",
                            "get_total_chip_count",
                            "config_mpu_group 0",
                            "open",
                            "download_model 0 3 " + path_,
                            "get_ifmap_size 0",
                            "get_ifmap_size 1",
                            "get_ifmap_size 2",
                            "get_ofmap_size 0",
                            "get_ofmap_size 1",
                            "get_ofmap_hpoc 1",
                            "get_ofmap_size 2",
                            "set_stream_enable",
                            "stream_ifmap 0 250",
                            "stream_ifmap 1 250",
                            "stream_ofmap 0 250",
                            "stream_ofmap 1 250",
                            "set_stream_disable",
                            "close",
                            "unlock"}));
}

TEST_F(Vendor, StreamsThePortsThatTheDriverReports) {
  const Program program = Program::load(path_);
  EXPECT_TRUE(program.is_vendor_dfp());
  Session session(program);
  EXPECT_EQ(session.device(), "mxa");
  EXPECT_EQ(describe_type(session.model().inputs[0]), "uint8[1,2,2,3]");
  Tensors outputs;
  session.stream(0).run(views(inputs_), outputs);
  EXPECT_TRUE(near(outputs.at(0), floats({1, 2, 2, 3}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 128, 255}), 0));
  EXPECT_TRUE(near(outputs.at(1), floats({1, 1, 2, 3}, {1, 3, 4, -5, 7, 0.5}), 0));
}

TEST_F(Vendor, PassesOnBytesTheModelAndTheChips) {
  const auto bytes = std::as_bytes(std::span(contents_));
  run(Program::from_bytes({bytes.begin(), bytes.end()}), inputs_, {.model = 1, .chips = 2});
  const Calls made = calls();
  EXPECT_EQ(made.at(3), "config_mpu_group 4");
  EXPECT_EQ(made.at(5), "download_model 1 131 6");
}

TEST_F(Vendor, ChecksEveryStatusAndLetsGoOfWhatItHolds) {
  const Program program = Program::load(path_);
  bool is_locked = false;
  bool is_open = false;
  for (const std::string call :
       {"operation_get_device_count", "trylock", "get_total_chip_count", "config_mpu_group", "open", "download_model",
        "get_ifmap_size", "get_ofmap_size", "get_ofmap_hpoc", "set_stream_enable", "stream_ifmap", "stream_ofmap"}) {
    const ScopedVariable failing("MOCK_DRIVER_FAILS", call);
    EXPECT_TRUE(fails_with("memx_" + call + " failed with status 7", [&] { run(program, inputs_, {}); }));
    const Calls made = calls();
    EXPECT_EQ(made.back() == "unlock", is_locked) << call;
    EXPECT_EQ(std::count(made.begin(), made.end(), "close"), is_open ? 1 : 0) << call;
    is_locked |= call == "trylock";
    is_open |= call == "open";
  }
  EXPECT_EQ(run(program, inputs_, {}).size(), 2);
}

TEST_F(Vendor, SaysWhatTheFileIsAndNeedsWhereItCannotRun) {
  const Program program = Program::load(path_);
  const std::string what =
      "is a DFP from MemryX's own compiler, which only an MX3 can run, through the driver libmemx.so";
  for (const char* device : {"cpu", "reference", "sim"}) {
    EXPECT_TRUE(fails_with(what, [&] { Session(program, {.device = device}); }));
  }
  const ScopedVariable missing("MXFLOW_DRIVER", folder_.path("libabsent.so"));
  EXPECT_TRUE(fails_with(what, [&] { Session{program}; }));
  EXPECT_TRUE(fails_with(what, [&] { report_on(program); }));
}

TEST_F(Vendor, NeverSendsAnImageToADriverThatHasNotAcceptedOne) {
  const Program program = program_of(classifier());
  EXPECT_TRUE(fails_with("does not accept mxflow's programs", [&] { Session(program, {.device = "mxa"}); }));
  const Session session(program);
  EXPECT_EQ(session.device(), "cpu");
  EXPECT_NE(session.device_note().find("does not accept"), std::string::npos);
  EXPECT_EQ(calls(), Calls());
}

}  // namespace
}  // namespace mxflow::test
