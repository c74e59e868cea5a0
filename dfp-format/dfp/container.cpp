// The DFP's checksum.
#include "dfp-format/dfp/container.h"

#include <xxhash.h>

namespace mxflow::dfp {

uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace mxflow::dfp
