// Gives a test program, and all that it starts, a cache beside itself in place of the user's.
#include <cstdlib>
#include <filesystem>

namespace {

[[gnu::constructor]] void use_own_cache() {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cache";
  setenv("MXFLOW_CACHE", folder.c_str(), 1);
  setenv("MXFLOW_CACHE_SIZE", "1G", 1);
}

}  // namespace
