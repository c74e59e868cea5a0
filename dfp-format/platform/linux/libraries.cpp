// Libraries that are loaded at run time.
#include "dfp-format/platform/libraries.h"

#include <dlfcn.h>
#include <link.h>

namespace mxflow::platform {

std::string library_file(const char* stem) { return std::string("lib").append(stem).append(".so"); }

std::string library_file(const char* stem, int version) { return library_file(stem) + "." + std::to_string(version); }

const char* opencl_library_file() { return "libOpenCL.so.1"; }

void* load_library(const std::string& path) { return ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

std::string library_error() {
  const char* words = ::dlerror();
  return words != nullptr ? words : "";
}

void* loaded_library(const std::string& name) { return ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD); }

void* find_symbol(void* library, const char* name) {
  return library != nullptr ? ::dlsym(library, name) : ::dlsym(RTLD_DEFAULT, name);
}

void* find_program_symbol(const char* name) { return ::dlsym(::dlopen(nullptr, RTLD_LAZY), name); }

std::string path_of_library(void* library) {
  link_map* map = nullptr;
  return ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

std::string own_path() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool found =
      ::dladdr1(reinterpret_cast<void*>(&own_path), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  return found && map->l_name[0] != '\0' ? map->l_name : "/proc/self/exe";
}

}  // namespace mxflow::platform
