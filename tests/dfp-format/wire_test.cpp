// The wire formats, against values that are worked out from their definitions.
#include "dfp-format/accelerator/wire.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace mxflow::mxa {
namespace {

using Octets = std::vector<uint8_t>;
using Floats = std::vector<float>;

constexpr float kInfiniteFloat = std::numeric_limits<float>::infinity();

Octets encoded(const WirePort& port, const Floats& values) {
  Octets frame(port.bytes(), 0xee);
  port.encode(values.data(), reinterpret_cast<std::byte*>(frame.data()));
  return frame;
}

Floats decoded(const WirePort& port, const Octets& frame) {
  EXPECT_EQ(frame.size(), port.bytes());
  Floats values(port.elements());
  port.decode(reinterpret_cast<const std::byte*>(frame.data()), values.data());
  return values;
}

Octets group_of(const Floats& values) {
  Octets group(kGroupBytes);
  encode_group(values, reinterpret_cast<std::byte*>(group.data()));
  return group;
}

Floats through_group(Floats values) {
  decode_group(reinterpret_cast<const std::byte*>(group_of(values).data()), values);
  return values;
}

TEST(Bf16, RoundsTiesAwayFromZero) {
  EXPECT_EQ(to_bf16(1), 0x3f80);
  EXPECT_EQ(to_bf16(1 + 0x1p-8F), 0x3f81);
  EXPECT_EQ(to_bf16(-1 - 0x1p-8F), 0xbf81);
  EXPECT_EQ(to_bf16(1 + 0x1p-8F - 0x1p-23F), 0x3f80);
  EXPECT_EQ(to_bf16(2 - 0x1p-8F), 0x4000);
  EXPECT_EQ(from_bf16(0xc049), -3.140625F);
}

TEST(Bf16, KeepsEveryNanAndInfinity) {
  for (const uint32_t bits : {0x7f800001U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(from_bf16(to_bf16(std::bit_cast<float>(bits)))));
  }
  EXPECT_EQ(to_bf16(-kInfiniteFloat), 0xff80);
}

TEST(Gbf80, PutsEachLaneNineBitsOn) {
  // E is 127. The magnitudes are 128, 64 and 96, at bits 0, 9 and 18, and the last has its sign at bit 26.
  EXPECT_EQ(group_of({1, 0.5, -0.75}), (Octets{0x80, 0x80, 0x80, 0x05, 0, 0, 0, 0, 0, 0x7f}));
  // The magnitude 255 takes bits 63 to 70, and its sign bit 71.
  EXPECT_EQ(group_of({0, 0, 0, 0, 0, 0, 0, -255.0 / 128}), (Octets{0, 0, 0, 0, 0, 0, 0, 0x80, 0xff, 0x7f}));
  EXPECT_EQ(group_of({0, -0.0F}), Octets(10));
}

TEST(Gbf80, AddsTheLastBitThatIsShiftedOut) {
  // Beside 4, a unit is 1/32. The others are 32.5, 32.25, 0.5 and 0.25 units.
  EXPECT_EQ(through_group({4, 1.015625, 1.0078125, 0x1p-6, 0x1p-7}), (Floats{4, 33.0 / 32, 1, 1.0 / 32, 0}));
}

TEST(Gbf80, ClampsLargeShiftsAndGivesZeroNoSign) {
  for (const float tiny : {-0x1p-7F, -0x1p-30F, -0x1p-62F, -0x1p-126F, -0x1p-140F}) {
    EXPECT_EQ(group_of({4, tiny}), (Octets{0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0x81})) << tiny;
  }
}

TEST(Gbf80, TakesTheExponentAfterRoundingToBf16) {
  EXPECT_EQ(group_of({2 - 0x1p-9F, 1}), (Octets{0x80, 0x80, 0, 0, 0, 0, 0, 0, 0, 0x80}));
}

TEST(Gbf80, DoesNotHideAnInfinityOrANan) {
  EXPECT_EQ(through_group({1, -kInfiniteFloat})[1], -kInfiniteFloat);
  EXPECT_TRUE(std::isnan(through_group({1, std::nanf("")})[1]));
}

TEST(WirePort, RoundsFramesAndRowsUpToFourBytes) {
  const auto bytes = [](WireFormat format) { return WirePort{3, 5, 1, 9, format}.bytes(); };
  EXPECT_EQ(bytes(WireFormat::kGbf80), 3 * 5 * 2 * 10);
  EXPECT_EQ(bytes(WireFormat::kUint8), 136);
  EXPECT_EQ(bytes(WireFormat::kBf16), 272);
  EXPECT_EQ(bytes(WireFormat::kFloat32), 540);
  EXPECT_EQ((WirePort{3, 1, 1, 8, WireFormat::kGbf80}.bytes()), 32);
  EXPECT_EQ((WirePort{3, 1, 1, 8, WireFormat::kGbf80Rows}.bytes()), 36);
}

TEST(WirePort, LaysFramesOutLittleEndian) {
  EXPECT_EQ(encoded({1, 1, 1, 3, WireFormat::kUint8}, {0, 7, 255}), (Octets{0, 7, 255, 0}));
  EXPECT_EQ(encoded({1, 1, 1, 1, WireFormat::kBf16}, {-2.5}), (Octets{0x20, 0xc0, 0, 0}));
  EXPECT_EQ(encoded({1, 1, 1, 1, WireFormat::kFloat32}, {-2.5}), (Octets{0, 0, 0x20, 0xc0}));
  EXPECT_EQ(encoded({2, 1, 1, 1, WireFormat::kGbf80}, {1, 2}),
            (Octets{0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0x80}));
  EXPECT_EQ(encoded({2, 1, 1, 1, WireFormat::kGbf80Rows}, {1, 2}),
            (Octets{0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 0, 0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0, 0}));
}

TEST(WirePort, DropsDummyChannels) {
  const Octets frame =
      encoded({2, 1, 1, 9, WireFormat::kGbf80}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1});
  EXPECT_EQ(decoded({2, 1, 1, 6, WireFormat::kGbf80, {1, 2, 7}}, frame), (Floats{1, 4, 5, 6, 7, 9, 9, 6, 5, 4, 3, 1}));
}

TEST(WirePort, TakesTheShorterFormatAndNoRowsFromTheBatch) {
  const WirePort picture = WirePort::of(dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{1, 20, 30, 3}));
  EXPECT_EQ(picture.format, WireFormat::kBf16);
  EXPECT_EQ(picture.height, 20);
  const WirePort volume = WirePort::of(dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{1, 2, 3, 4, 16}));
  EXPECT_EQ(volume.format, WireFormat::kGbf80);
  EXPECT_EQ(volume.depth, 4);
}

// The most that a value may move on its way through the port.
float allowed_error(const WirePort& port, const Floats& values, int64_t index) {
  if (port.format == WireFormat::kBf16) return std::abs(values[index]) * 0x1p-8F;
  if (!port.is_grouped()) return 0;
  const int64_t channel = index % port.channels;
  float largest = 0;
  for (int64_t lane = channel / 8 * 8; lane < std::min(channel / 8 * 8 + 8, port.channels); ++lane) {
    largest = std::max(largest, std::abs(values[index - channel + lane]));
  }
  return largest * 0x1p-7F;
}

TEST(WirePort, RoundTripsWithinItsPrecisionAndThenExactly) {
  std::mt19937 random(3);
  const auto size = [&](int most) { return 1 + static_cast<int64_t>(random() % most); };
  using enum WireFormat;
  for (int round = 0; round < 500; ++round) {
    const WirePort port{size(3), size(4), size(2), size(20),
                        std::array{kGbf80, kUint8, kBf16, kFloat32, kGbf80Rows}[round % 5]};
    const auto scale = static_cast<int>(size(160) - 80);
    Floats values(port.elements());
    for (float& value : values) {
      value = port.format == kUint8 ? static_cast<float>(size(256) - 1)
                                    : std::ldexp(static_cast<float>(size(1 << 24) - (1 << 23)), scale - size(12));
    }
    const Octets frame = encoded(port, values);
    const Floats back = decoded(port, frame);
    for (int64_t index = 0; index < port.elements(); ++index) {
      ASSERT_NEAR(back[index], values[index], allowed_error(port, values, index)) << round << ' ' << index;
    }
    ASSERT_EQ(encoded(port, back), frame) << round;
  }
}

}  // namespace
}  // namespace mxflow::mxa
