// The constants of the DFP's file layout, which the writer and the reader share.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mxflow::dfp {

// In place of the index of a value.
inline constexpr uint32_t kAbsentOperand = UINT32_MAX;

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in memory");

inline constexpr uint16_t kMajorVersion = 1;
inline constexpr uint16_t kMinorVersion = 1;

// Constants up to this size lie inside the description, where the verifier's shape rules can read them.
inline constexpr size_t kLargestInlineConstant = 512;

// Longer strings are stored once for each use, which bounds how far a reader must let a description unfold.
inline constexpr size_t kLongestSharedString = 32;

// In all of its graphs. One ONNX node may become several, and a mapping holds them again.
inline constexpr int64_t kMaxStoredNodes = 1 << 24;

// In a stored shape. Symbol i is kFirstSymbol - i.
inline constexpr int64_t kUnknownSize = -1;
inline constexpr int64_t kFirstSymbol = -2;

constexpr uint64_t align_segment(uint64_t offset) { return (offset + 63) / 64 * 64; }

// Where segment offsets count from, for a description of that size: after it and its checksum.
constexpr uint64_t segments_start(uint64_t description_size) {
  return align_segment(description_size + sizeof(uint64_t));
}

uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace mxflow::dfp
