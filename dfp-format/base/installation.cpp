// Where mxflow's own files are.
#include "dfp-format/base/installation.h"

#include "dfp-format/platform/libraries.h"

namespace mxflow::dfp {

std::filesystem::path own_folder() {
  std::error_code ignored;
  return std::filesystem::canonical(platform::own_path(), ignored).parent_path();
}

std::string companion_library(const char* stem) {
  std::string file = platform::library_file(stem);
  const std::filesystem::path folder = own_folder();
  for (const std::filesystem::path& path : {folder / file, folder.parent_path() / "lib" / file}) {
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::exists(path, ignored)) return path.string();
  }
  return file;
}

}  // namespace mxflow::dfp
