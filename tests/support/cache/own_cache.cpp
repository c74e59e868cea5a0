// Gives a test program, and all that it starts, a cache beside itself in place of the user's.
#include "tests/support/system/system.h"

namespace mxflow::test {
namespace {

[[gnu::constructor]] void use_own_cache() {
  set_variable("MXFLOW_CACHE", (program_folder() / "cache").string().c_str());
  set_variable("MXFLOW_CACHE_SIZE", "1G");
}

}  // namespace
}  // namespace mxflow::test
