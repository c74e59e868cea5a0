// Libraries that are loaded at run time.
#include "dfp-format/platform/libraries.h"

#include <fmt/core.h>

#include <system_error>

#include "dfp-format/platform/windows/system.h"

namespace mxflow::platform {
namespace {

thread_local std::string failure;

}  // namespace

std::string library_file(const char* stem) { return std::string(stem) + ".dll"; }

std::string library_file(const char* stem, int version) { return fmt::format("lib{}-{}.dll", stem, version); }

const char* opencl_library_file() { return "OpenCL.dll"; }

void* load_library(const std::string& path) {
  const bool is_bare = path.find_first_of("/\\") == std::string::npos;
  const DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (is_bare ? 0 : LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  const std::wstring file = is_bare ? wide(path) : system_path(path);
  // A damaged file would otherwise open a window, and wait for a click.
  DWORD mode = 0;
  ::SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE library = ::LoadLibraryExW(file.c_str(), nullptr, search);
  const auto error = static_cast<int>(::GetLastError());
  ::SetThreadErrorMode(mode, nullptr);
  if (library == nullptr) failure = path + ": " + std::system_category().message(error);
  return library;
}

std::string library_error() { return failure; }

void* loaded_library(const std::string& name) {
  HMODULE library = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, wide(name).c_str(), &library);
  return library;
}

void* find_symbol(void* library, const char* name) {
  HMODULE module = library != nullptr ? static_cast<HMODULE>(library) : ::GetModuleHandleW(nullptr);
  return reinterpret_cast<void*>(::GetProcAddress(module, name));
}

void* find_program_symbol(const char* name) { return find_symbol(nullptr, name); }

std::string path_of_library(void* library) {
  return narrow(text_from(
      [&](wchar_t* text, DWORD size) { return ::GetModuleFileNameW(static_cast<HMODULE>(library), text, size); }));
}

std::string own_path() {
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       reinterpret_cast<const wchar_t*>(&own_path), &module);
  // The standard library does not know the mark of a long path.
  std::string path = path_of_library(module);
  if (path.starts_with(R"(\\?\UNC\)")) return "\\" + path.substr(7);
  return path.starts_with(R"(\\?\)") ? path.substr(4) : path;
}

}  // namespace mxflow::platform
