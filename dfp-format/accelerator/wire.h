// The formats in which feature maps travel between the host and the accelerator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::mxa {

// The numbers are the driver's.
enum class WireFormat { kGbf80 = 0, kUint8 = 2, kBf16 = 4, kFloat32 = 5, kGbf80Rows = 6 };

// Empty for a number that is no format.
std::string_view name_of(WireFormat format);

inline constexpr int64_t kGroupLanes = 8;
inline constexpr int64_t kGroupBytes = 10;

// Ties round away from zero. A NaN stays one.
uint16_t to_bf16(float value);
float from_bf16(uint16_t bits);

// GBF80: up to 8 values with one exponent. Subnormal values become 0. An infinity or a NaN stays, and takes the
// exponent that makes nearly all of its group 0.
void encode_group(std::span<const float> values, std::byte* group);
void decode_group(const std::byte* group, std::span<float> values);

// One port's frames, with the channels innermost.
struct WirePort {
  int64_t height = 1;
  int64_t width = 1;
  int64_t depth = 1;
  int64_t channels = 1;
  WireFormat format = WireFormat::kFloat32;
  // In GBF80, an output may have further channels, which the host drops. These are their places among all, rising.
  dfp::Ints dummy_channels;

  // The port for a static tensor, in the shorter of GBF80 and BF16. Either carries group BF16 without loss.
  static WirePort of(const dfp::TensorType& type);

  bool is_grouped() const { return format == WireFormat::kGbf80 || format == WireFormat::kGbf80Rows; }
  int64_t elements() const { return height * width * depth * channels; }
  // Of a frame's buffer, which is rounded up to 4.
  int64_t bytes() const;

  // These two take `elements()` values and `bytes()` bytes. Encoding takes no dummy channels.
  void encode(const float* values, std::byte* frame) const;
  void decode(const std::byte* frame, float* values) const;
};

}  // namespace mxflow::mxa
