// Keeping a frame's outputs apart from its inputs.
#include "runtime/engine/run/port_memory.h"

#include "tests/support/harness.h"

namespace mxflow::runtime {
namespace {

TEST(PortMemory, FindsAnOutputWithinALongInputThatAShortOneFollows) {
  std::array<uint8_t, 64> bytes{};
  const dfp::Ints all{48};
  const dfp::Ints few{4};
  const std::array inputs{TensorView{ElementType::kUint8, few, &bytes[4]},
                          TensorView{ElementType::kUint8, all, &bytes[0]}};
  const auto separate = [&](size_t first) {
    Tensor output = Tensor::borrow(std::as_writable_bytes(std::span(bytes).subspan(first, 8)));
    PortMemory(2, 1).separate(inputs, {&output, 1});
  };
  EXPECT_TRUE(test::fails_with("output 0 overlaps an input", [&] { separate(47); }));
  EXPECT_NO_THROW(separate(48));
}

// To compare all pairs would take hours.
TEST(PortMemory, TakesAMillionPorts) {
  constexpr size_t kPorts = 1 << 20;
  std::vector<std::byte> bytes(2 * kPorts);
  std::vector<TensorView> inputs;
  std::vector<Tensor> outputs;
  outputs.reserve(kPorts);
  for (size_t port = 0; port < kPorts; ++port) {
    inputs.push_back({ElementType::kUint8, {}, &bytes[2 * port]});
    outputs.push_back(Tensor::borrow({&bytes[2 * port + 1], 1}));
  }
  inputs[0].data = &bytes.back();
  EXPECT_TRUE(test::fails_with("output 1048575 overlaps an input",
                               [&] { PortMemory(kPorts, kPorts).separate(inputs, outputs); }));
}

}  // namespace
}  // namespace mxflow::runtime
