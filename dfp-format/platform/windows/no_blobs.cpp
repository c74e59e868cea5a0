// What the cache needs for its blobs, and Windows lacks. So it keeps only notes there.
//
// Any program can set a file's time of change, and a write through a mapping need not set it. A mapping can neither
// reach beyond a file's end nor replace another.
#include "dfp-format/platform/build_identity.h"
#include "dfp-format/platform/mapping.h"
#include "dfp-format/platform/stamp.h"

namespace mxflow::platform {

std::string stamp_of(int /*file*/) { return {}; }

bool is_settled(int /*file*/) { return false; }

bool is_mappable(int /*file*/) { return false; }

std::byte* map_for_reading(std::byte* /*place*/, int /*file*/, uint64_t /*offset*/, uint64_t /*size*/) {
  return nullptr;
}

void fetch_in_huge_pages(int /*file*/, uint64_t /*size*/) {}

std::string own_build_identity() { return {}; }

std::string build_identity_of(const std::string& /*path*/) { return {}; }

}  // namespace mxflow::platform
