// Opening NVIDIA's libraries at run time.
#include "runtime/devices/gpu/cuda/loader.h"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/installation.h"
#include "dfp-format/platform/libraries.h"

namespace mxflow::runtime::cuda {
namespace {

using Folders = std::vector<std::filesystem::path>;

Folders named_folders() {
  const char* list = std::getenv("MXFLOW_CUDA_LIBRARIES");
  std::istringstream stream(list != nullptr ? list : "");
  Folders folders;
  for (std::string folder; std::getline(stream, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

// In the Python package, this library lies in site-packages/mxflow/_native.
Folders pip_folders() {
  const std::filesystem::path own = dfp::own_folder();
  if (own.filename() != "_native") return {};
  Folders folders;
  for (const char* package : {"cu13", "cuda_nvrtc", "cublas", "cudnn"}) {
    folders.push_back(own.parent_path().parent_path() / "nvidia" / package / "lib");
  }
  return folders;
}

}  // namespace

Library::Library(std::string title, const std::vector<std::string>& files, const char* advice)
    : title_(std::move(title)) {
  // A file that is there but does not load is an error, since another version must not take its place unnoticed.
  const auto is_in = [&](const Folders& folders) {
    for (const std::filesystem::path& folder : folders) {
      for (const std::string& file : files) {
        if (std::error_code ignored; !std::filesystem::exists(folder / file, ignored)) continue;
        handle_ = platform::load_library((folder / file).string());
        if (handle_ == nullptr)
          fail(ErrorKind::kDevice, "cannot load {}: {}", title_, printable(platform::library_error()));
        return true;
      }
    }
    return false;
  };
  const auto opens = [&](void* (*open)(const std::string&)) {
    for (const std::string& file : files) {
      handle_ = open(file);
      if (handle_ != nullptr) return true;
    }
    return false;
  };
  if (is_in(named_folders()) || opens(platform::loaded_library) || is_in(pip_folders()) ||
      opens(platform::load_library)) {
    return;
  }
  fail(ErrorKind::kDevice, "cannot load {} ({}); {}", title_, fmt::join(files, " or "), advice);
}

void* Library::address_of(const char* name) const {
  void* address = platform::find_symbol(handle_, name);
  if (address == nullptr) fail(ErrorKind::kDevice, "{} lacks {}, so it may be too old", title_, name);
  return address;
}

void Library::load_beside(const std::string& file) const {
  std::filesystem::path path = platform::path_of_library(handle_);
  if (!path.empty()) platform::load_library(path.replace_filename(file).string());
}

}  // namespace mxflow::runtime::cuda
