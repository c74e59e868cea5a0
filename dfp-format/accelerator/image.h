// The device image: all that a driver is told of a program.
//
// It is the 8 bytes "MXFLOWIM", its whole size in 8 more, and then a DFP that has partitions and no models. A driver's
// call passes no length, hence the size.
#pragma once

#include "dfp-format/graph/program.h"

namespace mxflow::mxa {

std::vector<std::byte> write_image(const dfp::Mapping& mapping);

inline constexpr size_t kImageHeaderBytes = 16;

// The size of the image that starts there. Throws if none does, having read no more than 8 bytes.
size_t image_size(const std::byte* image);

// Verifies it as any DFP is.
dfp::Mapping read_image(std::span<const std::byte> image);

}  // namespace mxflow::mxa
