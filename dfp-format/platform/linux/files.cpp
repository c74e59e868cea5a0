// Looking at files and reading them.
#include "dfp-format/platform/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "dfp-format/platform/linux/status.h"

namespace mxflow::platform {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::error_code last_error() { return {errno, std::generic_category()}; }

bool is_exhaustion(std::error_code error) {
  const int code = error.value();
  return code == ENOSPC || code == EDQUOT || code == EFBIG || code == EMFILE || code == ENOMEM;
}

std::optional<FileStatus> status_of(int file) {
  struct stat status{};
  return ::fstat(file, &status) == 0 ? std::optional(portable(status)) : std::nullopt;
}

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(portable(status)) : std::nullopt;
}

Descriptor open_for_reading(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::string path_to(int file) { return "/proc/self/fd/" + std::to_string(file); }

bool may_read(const std::string& path) { return ::access(path.c_str(), R_OK) == 0; }

bool is_write_protected(const std::string& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES;
}

int64_t read_at(int file, uint64_t offset, std::span<std::byte> bytes) {
  return TEMP_FAILURE_RETRY(::pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
}

int64_t write_at(int file, uint64_t offset, std::span<const std::byte> bytes) {
  return TEMP_FAILURE_RETRY(::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
}

}  // namespace mxflow::platform
