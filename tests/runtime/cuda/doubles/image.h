// What the double of NVRTC gives out as a cubin or as PTX, and the double of the driver loads.
//
// A cubin is the header and then a shared object for the host. PTX is kPtxStart and then a cubin in hexadecimal.
#pragma once

#include <cstdint>
#include <string_view>

namespace cuda_double {

inline constexpr std::string_view kPtxStart = "// PTX of the CUDA double\n";
inline constexpr uint64_t kCubinMagic = 0x6e69'6275'6300'017f;

struct CubinHeader {
  uint64_t magic = kCubinMagic;
  uint32_t architecture = 0;     // Such as 80.
  uint32_t toolkit_version = 0;  // Such as 13000.
  uint64_t bytes = 0;            // Of the shared object.
  uint64_t hash = 0;             // Its std::hash.
};

}  // namespace cuda_double
