// Packed weights from the cache are those that would be packed, and need none of the stored ones.
#include <sys/resource.h>

#include <thread>

#include "runtime/devices/cpu/cpu_device.h"
#include "tests/support/cache_folder.h"

namespace mxflow::runtime::cpu {
namespace {

// Each way to pack, and a table that is not packed. Only weights have more than 64 KiB.
constexpr std::string_view kEveryFormat = R"(
graph (%x: float32[1,24,24,64], %open: float32[1,?0,?1,64], %a: float32[3,1000], %q: uint8[3,1000]) {
  %w0 = constant float32[3,3,64,70] random 1
  %winograd = conv(%x, %w0)
  %w1 = constant float32[3,3,64,64] random 2
  %later = conv(%open, %w1)
  %n2 = constant float16[3,3,64,128] random 3
  %w2 = cast(%n2)
  %narrow = conv(%x, %w2)
  %w3 = constant float32[1000,601] random 4
  %floats = matmul(%a, %w3)
  %n4 = constant int8[1000,130] random 5
  %s4 = constant float32[130] random 6
  %w4 = dequantize(%n4, %s4) {axis = -1}
  %bytes = matmul(%a, %w4)
  %w5 = constant uint8[5,1000,16] random 7
  %s5 = constant float16[32,150] random 8
  %blocks = packed_matmul(%a, %w5, %s5) {block_size = 32, bits = 4}
  %w6 = constant int8[1000,99] random 9
  %integers = integer_matmul(%q, %w6)
  %table = constant float32[40,3,1000] random 10
  %plain = binary(%a, %table) {function = add}
  yield %winograd, %later, %narrow, %floats, %bytes, %blocks, %integers, %plain
})";

class WeightCache : public ::testing::Test {
 protected:
  WeightCache() {
    program_.models.push_back(*graph_);
    for (ir::Value* constant : program_.models[0].constants()) {
      if (constant->type().byte_size() < 64 << 10) continue;
      constant->read = [this, tensor = std::exchange(constant->fact.value, nullptr)] {
        ++reads_;
        return tensor;
      };
    }
    program_.stored = {4 << 20, [](cache::Cache& /*cache*/) { return "one"; }};
  }

  test::Tensors run(const Executable& executable) const {
    test::Tensors outputs;
    executable.open_streams(1, 1)[0]->run(test::views(inputs_), outputs);
    return outputs;
  }

  // Whether a start reads any weights. Either way its results must be exactly those without a cache.
  bool packs(const Device& device) {
    reads_ = 0;
    const std::unique_ptr<Executable> executable = device.prepare_stored(program_, 0);
    EXPECT_TRUE(test::near(run(*executable), run(*device.prepare(*graph_)), 0));
    return reads_ > 0;
  }

  test::CacheFolder cache_;
  std::unique_ptr<ir::Graph> graph_ = std::move(ir::parse(kEveryFormat)[0]);
  test::Tensors inputs_ = test::random_inputs(*graph_, 1, 24);
  dfp::Program program_;
  std::atomic<int> reads_ = 0;
  std::unique_ptr<Device> device_ = make_device(chosen_isa());
};

TEST_F(WeightCache, EachDeviceAndProgramPacksOnce) {
  std::vector<std::unique_ptr<Device>> devices;
  for (const Isa isa : supported_isas()) devices.push_back(make_device(isa));
  devices.push_back(make_device(chosen_isa(), false));
  for (const auto& device : devices) EXPECT_TRUE(packs(*device)) << device->sharing_key();
  for (const auto& device : devices) EXPECT_FALSE(packs(*device)) << device->sharing_key();
  program_.stored.identity = [](cache::Cache& /*cache*/) { return "another"; };
  EXPECT_TRUE(packs(*device_));
  const test::ScopedVariable off("MXFLOW_CACHE", "off");
  EXPECT_TRUE(packs(*device_));
}

TEST_F(WeightCache, DamageIsMended) {
  packs(*device_);
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  for (const char* ending : {".blob", ".weights"}) {
    ASSERT_EQ(cache_.entries(ending).size(), 2);
    for (const std::filesystem::path& entry : cache_.entries(ending)) {
      test::flip_byte(entry, 40);
      EXPECT_TRUE(packs(*device_));
      EXPECT_FALSE(packs(*device_));
    }
  }
}

TEST_F(WeightCache, SessionsOutliveTheirEntries) {
  const std::array executables{device_->prepare_stored(program_, 0), device_->prepare_stored(program_, 0)};
  std::filesystem::remove_all(cache_.path());
  EXPECT_TRUE(packs(*device_));
  for (const auto& executable : executables) {
    EXPECT_TRUE(test::near(run(*executable), run(*device_->prepare(*graph_)), 0));
  }
}

TEST_F(WeightCache, WritingMayFailAtAnyPoint) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  for (const rlim_t most : {0, 1 << 20, 2 << 20}) {
    const rlimit small{most, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const std::unique_ptr<Executable> executable = device_->prepare_stored(program_, 0);
    setrlimit(RLIMIT_FSIZE, &before);
    EXPECT_TRUE(test::near(run(*executable), run(*device_->prepare(*graph_)), 0));
    EXPECT_TRUE(cache_.entries(".draft").empty());
  }
  EXPECT_TRUE(packs(*device_));
}

TEST_F(WeightCache, ThoseThatStartTogetherEndWithOneFile) {
  std::array<std::unique_ptr<Executable>, 4> executables;
  {
    std::vector<std::jthread> threads;
    threads.reserve(executables.size());
    for (auto& executable : executables)
      threads.emplace_back([&] { executable = device_->prepare_stored(program_, 0); });
  }
  EXPECT_EQ(cache_.entries(".blob").size(), 2);
  std::ifstream mappings("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(mappings, line);) {
    if (line.find(cache_.path()) == std::string::npos) continue;
    EXPECT_TRUE(line.ends_with(".blob")) << line;
    ++count;
  }
  EXPECT_EQ(count, 2 * executables.size());
  for (const auto& executable : executables) {
    EXPECT_TRUE(test::near(run(*executable), run(*device_->prepare(*graph_)), 0));
  }
}

TEST_F(WeightCache, MappedWeightsCountAgainstTheLimit) {
  for (const bool is_cached : {false, true}) {
    EXPECT_TRUE(test::fails_with("the limit is 2.0", [&] {
      dfp::within(dfp::Allowance::of({.max_memory = 2 << 20}), [&] { device_->prepare_stored(program_, 0); });
    }));
    EXPECT_EQ(packs(*device_), !is_cached);
  }
}

}  // namespace
}  // namespace mxflow::runtime::cpu
