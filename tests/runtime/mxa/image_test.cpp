// What the reader and the virtual driver make of a mapping that breaks the rules.
#include "dfp-format/accelerator/image.h"

#include "dfp-format/dfp/writer.h"
#include "runtime/api/contents.h"
#include "runtime/devices/mxa/driver.h"
#include "tests/support/networks.h"

namespace mxflow::test {
namespace {

using Change = std::function<void(dfp::Mapping&)>;

// Opens the program on `sim` with its mapping changed.
std::function<void()> opening(const Program& program, const Change& change) {
  return [=] {
    dfp::Program changed = runtime::Contents::of(program).program;
    if (changed.mapping) change(*changed.mapping);
    Session(Program::from_bytes(dfp::write_bytes(changed)), {.device = "sim"});
  };
}

dfp::Placement& first_place(dfp::Mapping& mapping) { return mapping.partitions[0].placements[0]; }

TEST(Mapping, IsVerifiedWhenItIsRead) {
  const Program program = program_of(classifier());
  const std::vector<std::pair<std::string, Change>> cases{
      {"has no partition 0", [](dfp::Mapping& m) { m.partitions.clear(); }},
      {"a layer lies on chip 1 of 1", [](dfp::Mapping& m) { first_place(m).chip = 1; }},
      {"placements differ in number", [](dfp::Mapping& m) { m.partitions[0].placements.pop_back(); }},
      {"reasons differ in number", [](dfp::Mapping& m) { m.hosts[0].reasons.clear(); }},
      {"for another number of models", [](dfp::Mapping& m) { m.hosts.push_back(m.hosts[0]); }},
      {"belongs to no mapped model", [](dfp::Mapping& m) { m.partitions[0].model = 1; }},
      {"has other ports",
       [](dfp::Mapping& m) {
         m.partitions[0].graph.body().set_result(0, m.partitions[0].graph.body().arguments()[0]);
       }},
  };
  EXPECT_NO_THROW(opening(program, [](dfp::Mapping&) {})());
  for (const auto& [message, change] : cases) EXPECT_TRUE(fails_with(message, opening(program, change)));
}

TEST(VirtualDriver, EnforcesTheChipsLimits) {
  const Program program = program_of(classifier());
  EXPECT_TRUE(fails_with("MAC cores, where there are",
                         opening(program, [](dfp::Mapping& m) { first_place(m).mac_cores = 999; })));
  EXPECT_TRUE(fails_with("has no core", opening(program, [](dfp::Mapping& m) { first_place(m).mac_cores = 0; })));
  EXPECT_TRUE(
      fails_with("more than its 4 bits", opening(program, [](dfp::Mapping& m) { first_place(m).weight_bits = 4; })));
  EXPECT_TRUE(fails_with("chip 0 would need 11.04 MB of weight memory",
                         opening(program_of(dense_chain(11, 1000)), [](dfp::Mapping& mapping) {
                           for (dfp::Placement& place : mapping.partitions[0].placements) place = {0, 8, 1, 0};
                         })));
}

TEST(VirtualDriver, HoldsItsCallerToTheOrderOfCalls) {
  const runtime::Driver& driver = runtime::Driver::load(runtime::Driver::virtual_path());
  const Program program = program_of(dense_chain(1, 8));
  const std::vector<std::byte> image =
      mxa::write_image(runtime::Contents::of(program).program.mapping.value_or(dfp::Mapping{}));
  const auto download = [&](const void* bytes) {
    return driver.download_model(0, static_cast<const char*>(bytes), 0, 0x83);
  };
  const auto refused = [&](const std::string& why, uint32_t status) {
    return fails_with(why, [&] { driver.check("the call", status); });
  };
  std::array<std::byte, 12> frame{};
  const uint64_t vendor_version = 6;

  EXPECT_TRUE(refused("not locked", driver.open(0, 0, 0)));
  ASSERT_EQ(driver.trylock(0), 0);
  EXPECT_TRUE(refused("0x12000002: another user has locked it", driver.trylock(0)));
  EXPECT_TRUE(refused("not configured", driver.open(0, 0, 0)));
  EXPECT_EQ(driver.config_mpu_group(0, 2), 0);
  EXPECT_TRUE(refused("not open", download(image.data())));
  EXPECT_EQ(driver.open(0, 0, 0), 0);
  EXPECT_TRUE(refused("no graph yet", driver.set_stream_enable(0, 0)));
  EXPECT_TRUE(refused("image", download(&vendor_version)));
  EXPECT_EQ(download(image.data()), 0);
  EXPECT_TRUE(refused("not enabled", driver.stream_ifmap(0, 0, frame.data(), 1)));
  EXPECT_EQ(driver.set_stream_enable(0, 0), 0);
  EXPECT_TRUE(refused("0x1300001d: timed out", driver.stream_ofmap(0, 0, frame.data(), 1)));
  // Each of its two queues holds 4 frames.
  for (int count = 0; count < 8; ++count) EXPECT_EQ(driver.stream_ifmap(0, 0, frame.data(), 1), 0);
  EXPECT_TRUE(refused("0x13000022: timed out", driver.stream_ifmap(0, 0, frame.data(), 1)));
  EXPECT_EQ(driver.stream_ofmap(0, 0, frame.data(), 1), 0);
  EXPECT_TRUE(refused("open context", driver.unlock(0)));
  EXPECT_TRUE(refused("cannot wait for 21474836 ms", driver.stream_ofmap(0, 0, frame.data(), 21'474'836)));
  EXPECT_EQ(driver.set_stream_disable(0, 0), 0);
  EXPECT_TRUE(refused("disabled, with a wait", driver.close(0)));
  EXPECT_EQ(driver.set_stream_disable(0, 1), 0);
  EXPECT_EQ(driver.close(0), 0);
  EXPECT_EQ(driver.unlock(0), 0);
}

}  // namespace
}  // namespace mxflow::test
