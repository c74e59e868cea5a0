// Handing a DFP from the vendor's compiler to the vendor's driver, for which a mock stands in.
#include "tests/runtime/mxa/vendor_test.h"

#include <algorithm>
#include <thread>

namespace mxflow::test {
namespace {

TEST_F(Vendor, MakesTheDriversCallsInTheirOrder) {
  run(program_, inputs_, {.device_timeout_ms = INT32_MAX});
  EXPECT_EQ(calls(), (Calls{"operation_get_device_count", "trylock 0", "get_total_chip_count 0", "get_feature 0 0 16",
                            "set_feature 0 0 8 1", "set_feature 0 1 8 1", "set_feature 0 2 8 1", "set_feature 0 3 8 1",
                            "config_mpu_group 0 4", "open 31 0", "download_model 31 0 131", "set_stream_enable 31 0",
                            "stream_ifmap 31 1 10", "stream_ifmap 31 3 10", "stream_ofmap 31 2 10",
                            "stream_ofmap 31 3 10", "set_stream_disable 31 1", "close 31", "unlock 0"}));
}

TEST_F(Vendor, TakesTheChipsAndPortsFromEitherVersionOfTheHeader) {
  for (const int chips : {1, 3, 4}) {
    const VendorFile file{.chips = chips};
    for (const std::string& contents : {file.version5(), file.version6()}) {
      const Program program = load(contents);
      EXPECT_TRUE(program.is_vendor_dfp());
      EXPECT_EQ(describe_type(Session(program).model().inputs.at(0)), "uint8[1,2,2,3]");
      EXPECT_EQ(describe_type(Session(program, {.model = 1}).model().outputs.at(0)), "float32[1,1,1,2,2]");
      EXPECT_TRUE(near(run(program, inputs_, {.device_timeout_ms = 1000}), outputs_, 0));
    }
  }
  EXPECT_TRUE(fails_with("compiled for 2 chips, not 4", [&] { Session(program_, {.chips = 4}); }));
  EXPECT_TRUE(fails_with("needs 8 chips, and the accelerator has 4", [&] { Session{load(VendorFile{8}.version6())}; }));
}

TEST_F(Vendor, RunsAllModelsOfOneDownloadAtOnce) {
  Session first(program_, {.streams = 3, .device_timeout_ms = 5000});
  Session second(program_, {.model = 1, .streams = 6, .device_timeout_ms = 5000});
  EXPECT_EQ(calls("download"), Calls{"download_model 31 0 131"});
  std::vector<std::jthread> threads;
  threads.reserve(9);
  for (int index = 0; index < 9; ++index) {
    threads.emplace_back([&, index] {
      Tensors outputs;
      for (int frame = 0; frame < 20; ++frame) {
        if (index < 3) {
          first.run(views(inputs_), outputs);
          EXPECT_TRUE(near(outputs, outputs_, 0));
          continue;
        }
        const auto mark = static_cast<float>(100 * index + frame);
        const Tensor input = floats({1, 1, 1, 2, 3}, {9, mark, 0.1, 9, -mark, 0.3});
        second.run(std::array{input.view()}, outputs);
        EXPECT_TRUE(near(outputs.at(0), floats({1, 1, 1, 2, 2}, {mark, 0.1, -mark, 0.3}), 0));
      }
    });
  }
  EXPECT_TRUE(fails_with("there is no model 2", [&] { Session(program_, {.model = 2}); }));
}

TEST_F(Vendor, SpreadsFramesOverTheModulesThatAreNamed) {
  for (const char* device : {"mxa:0,1", "mxa:all"}) {
    Session session(program_, {.device = device});
    EXPECT_EQ(session.device(), "mxa:0,1");
    EXPECT_EQ(calls("open"), (Calls{"open 31 0", "open 30 1"}));
    Tensors outputs;
    for (int frame = 0; frame < 4; ++frame) {
      session.run(views(inputs_), outputs);
      EXPECT_TRUE(near(outputs, outputs_, 0));
    }
    EXPECT_EQ(calls("stream_ifmap 30 1").size(), 2);
  }
  EXPECT_TRUE(fails_with("there is no module 2: the driver has 2", [&] { Session(program_, {.device = "mxa:0,2"}); }));
}

TEST_F(Vendor, PassesOverAModuleThatIsHeldUnlessItIsNamed) {
  const ScopedVariable held("MOCK_DRIVER_HELD", "0");
  EXPECT_TRUE(near(run(program_, inputs_, {.device_timeout_ms = 1000}), outputs_, 0));
  EXPECT_EQ(calls("unlock"), Calls{"unlock 1"});
  EXPECT_TRUE(fails_with("module 0: the accelerator is busy", [&] { Session(program_, {.device = "mxa:1,0"}); }));
  EXPECT_EQ(calls("unlock"), Calls{"unlock 1"});
}

TEST_F(Vendor, TellsATimeoutByItsStatusAndLeavesTheModuleUsable) {
  Session stalled(program_, {.device = "mxa:0", .device_timeout_ms = 20});
  Tensors outputs;
  {
    const ScopedVariable stalls("MOCK_DRIVER_STALLS", "1");
    EXPECT_TRUE(fails_with("did not answer within 20 ms", [&] { stalled.run(views(inputs_), outputs); }));
  }
  // The driver's milliseconds are long, so it is asked for few at a time.
  for (const std::string& call : calls("stream_ofmap"))
    EXPECT_TRUE(call.ends_with(" 1") || call.ends_with(" 2")) << call;
  EXPECT_TRUE(near(run(program_, inputs_, {.device = "mxa:0"}), outputs_, 0));
  Calls made = calls();
  made.resize(5);
  EXPECT_EQ(made, (Calls{"operation_get_device_count", "set_abort_read 31", "set_stream_disable 31 1", "close 31",
                         "open 30 0"}));
  EXPECT_TRUE(fails_with("open a new session", [&] { stalled.run(views(inputs_), outputs); }));

  const ScopedVariable failing("MOCK_DRIVER_FAILS", "stream_ofmap");
  EXPECT_TRUE(fails_with("may be lost", [&] { run(program_, inputs_, {.device_timeout_ms = 1}); }));
}

TEST_F(Vendor, ChecksEveryStatusAndLetsGoOfWhatItHolds) {
  bool is_locked = false;
  bool is_open = false;
  for (const std::string call : {"operation_get_device_count", "trylock", "get_total_chip_count", "config_mpu_group",
                                 "open", "download_model", "set_stream_enable", "stream_ifmap", "stream_ofmap"}) {
    const ScopedVariable failing("MOCK_DRIVER_FAILS", call);
    EXPECT_TRUE(fails_with("memx_" + call + " failed with status 0x15000002: the kernel's driver refused",
                           [&] { run(program_, inputs_, {}); }));
    const Calls made = calls();
    EXPECT_EQ(made.back() == "unlock 0", is_locked) << call;
    EXPECT_EQ(std::count(made.begin(), made.end(), "close 31"), is_open ? 1 : 0) << call;
    is_locked |= call == "trylock";
    is_open |= call == "open";
  }
  // Older firmware has no trigger to set.
  const ScopedVariable failing("MOCK_DRIVER_FAILS", "set_feature");
  EXPECT_TRUE(near(run(program_, inputs_, {.device_timeout_ms = 1000}), outputs_, 0));
}

TEST_F(Vendor, AppliesTheClockAndVoltageThatAreConfigured) {
  folder_.write("power.conf", "#FREQ4C=300\nFREQ2C=400\nFREQ4C=1000\r\n\nVOLT4C=780\nVOLT2C=680\n");
  run(program_, inputs_, {.device_timeout_ms = 1000});
  Calls made = calls();
  made.erase(made.begin(), std::ranges::find(made, "config_mpu_group 0 4"));
  made.resize(6);
  EXPECT_EQ(made, (Calls{"config_mpu_group 0 4", "set_feature 0 0 1 1000", "set_feature 0 1 1 1000",
                         "set_feature 0 2 1 1000", "set_feature 0 3 1 1000", "set_feature 0 0 2 780"}));

  folder_.write("power.conf", "FREQ4C=600\nVOLT4C=900\n");
  EXPECT_TRUE(fails_with("VOLT4C must be from 670 to 850, not '900'", [&] { Session{program_}; }));
  EXPECT_EQ(calls("set_feature"), Calls());
}

TEST_F(Vendor, RefusesAHeaderThatIsCutOrWrongBeforeTheDriverSeesIt) {
  for (const std::string& whole : {VendorFile().version5(), VendorFile().version6()}) {
    for (size_t size = 8; size < whole.size(); size += 1 + size / 64) {
      const auto bytes = std::as_bytes(std::span(whole)).first(size);
      EXPECT_TRUE(fails_with("ends too early", [&] { Program::borrow(bytes); })) << size;
    }
  }
  const auto refuses = [&](const std::string& message, const VendorPort& input, const VendorPort& output) {
    const VendorFile file{2, {{1, 0, 5, {1, 1, 1, 2}}, input}, {output}};
    EXPECT_TRUE(fails_with(message, [&] { load(file.version5()); }));
    EXPECT_TRUE(fails_with(message, [&] { load(file.version6()); }));
  };
  const VendorPort good{2, 0, 0, {1, 1, 1, 2}};
  refuses("converts its range", {2, 0, 2, {1, 1, 1, 3}, {}, true}, good);
  refuses("the wire format 3", {2, 0, 3, {1, 1, 1, 3}}, good);
  refuses("the size 0x1x1x2", good, {2, 0, 0, {0, 1, 1, 2}});
  refuses("dummy channels", good, {2, 0, 0, {1, 1, 1, 2}, {3}});
  refuses("dummy channels", good, {2, 0, 4, {1, 1, 1, 2}, {1}});
  const VendorFile wide{2, {good}, {{2, 0, 0, {1, 1, 1, 65536}}}};
  EXPECT_TRUE(fails_with("the driver cannot take", [&] { load(wide.version5()); }));
  refuses("port 1 twice", {1, 0, 0, {1, 1, 1, 2}}, good);
  refuses("port 32", {32, 0, 0, {1, 1, 1, 2}}, good);
  refuses("model 1 lacks", {2, 1, 0, {1, 1, 1, 2}}, good);
  EXPECT_EQ(calls(), Calls());
}

TEST_F(Vendor, ReadsOrRefusesAHeaderWhicheverByteIsDamaged) {
  for (const std::string& whole : {VendorFile().version5(), VendorFile().version6()}) {
    int refused = 0;
    for (size_t place = 8; place < whole.size(); ++place) {
      std::string damaged = whole;
      damaged[place] = static_cast<char>(~damaged[place]);
      try {
        Program::borrow(std::as_bytes(std::span(damaged)));
      } catch (const Error& error) {
        EXPECT_TRUE(std::string(error.what()).starts_with("the program is a DFP from MemryX's")) << error.what();
        ++refused;
      }
    }
    EXPECT_GT(refused, 50);
  }
}

TEST_F(Vendor, SaysWhatTheFileIsAndNeedsWhereItCannotRun) {
  const std::string what =
      "is a DFP from MemryX's own compiler, which only an MX3 can run, through the driver libmemx.so";
  for (const char* device : {"cpu", "reference", "sim"}) {
    EXPECT_TRUE(fails_with(what, [&] { Session(program_, {.device = device}); }));
  }
  const ScopedVariable missing("MXFLOW_DRIVER", folder_.path("libabsent.so"));
  EXPECT_TRUE(fails_with(what, [&] { Session{program_}; }));
  EXPECT_TRUE(fails_with(what, [&] { report_on(program_); }));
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
