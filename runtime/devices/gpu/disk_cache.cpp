// What is slow to find out about a device, kept between processes.
#include "runtime/devices/gpu/disk_cache.h"

#include <cstdlib>
#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file.h"
#include "dfp-format/dfp/container.h"

namespace mxflow::runtime::gpu {
namespace {

uint64_t checksum(std::string_view text) { return dfp::checksum(std::as_bytes(std::span(text))); }

// Empty if there is no place for it.
std::filesystem::path path_of(std::string_view device, std::string_view key) {
  for (const auto& [variable, within] :
       {std::pair{"MXFLOW_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "mxflow"}, {"HOME", ".cache/mxflow"}}) {
    const char* folder = std::getenv(variable);
    if (folder == nullptr || *folder == '\0') continue;
    return std::filesystem::path(folder) / within / device / fmt::format("{:016x}", checksum(key));
  }
  return {};
}

std::string header_of(std::string_view key, std::string_view contents) {
  return fmt::format("{:016x} {:016x}\n", checksum(key), checksum(contents));
}

}  // namespace

std::optional<std::string> read_cache(std::string_view device, std::string_view key) {
  try {
    const std::string file = dfp::InputFile(path_of(device, key)).read_all();
    std::string contents = file.substr(std::min(file.size(), header_of(key, "").size()));
    return file.starts_with(header_of(key, contents)) ? std::optional(std::move(contents)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_cache(std::string_view device, std::string_view key, std::string_view contents) {
  const std::filesystem::path path = path_of(device, key);
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return;
  try {
    dfp::OutputFile file(path);
    file.write(header_of(key, contents));
    file.write(contents);
    file.commit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next process does the work again.
  }
}

}  // namespace mxflow::runtime::gpu
