// Where mxflow's own files are.
#include "dfp-format/base/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace mxflow::dfp {

std::filesystem::path own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool found =
      dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  std::error_code ignored;
  return std::filesystem::canonical(found && map->l_name[0] != '\0' ? map->l_name : "/proc/self/exe", ignored)
      .parent_path();
}

std::string companion_library(const char* file) {
  const std::filesystem::path folder = own_folder();
  for (const std::filesystem::path& path : {folder / file, folder.parent_path() / "lib" / file}) {
    std::error_code ignored;
    if (!folder.empty() && std::filesystem::exists(path, ignored)) return path;
  }
  return file;
}

}  // namespace mxflow::dfp
