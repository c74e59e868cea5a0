// An empty cache for one test, and ways to look into it and to damage it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "tests/support/networks.h"

namespace mxflow::test {

class CacheFolder {
 public:
  std::filesystem::path path() const { return folder_.path("cache"); }

  std::vector<std::filesystem::path> entries(std::string_view ending = "") const {
    std::vector<std::filesystem::path> found;
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(path() / "mxflow-entries", absent)) {
      if (entry.path().string().ends_with(ending)) found.push_back(entry.path());
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  TemporaryFolder folder_;
  ScopedVariable variable_{"MXFLOW_CACHE", path().string()};
};

// In place, and with the time of modification put back.
inline void flip_byte(const std::filesystem::path& path, std::streamoff offset) {
  namespace fs = std::filesystem;
  const fs::file_time_type modified = fs::last_write_time(path);
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::add);
  {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(~byte));
  }
  fs::last_write_time(path, modified);
}

}  // namespace mxflow::test
