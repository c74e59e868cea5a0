// Telling that a file has not changed, without reading it.
#include "dfp-format/platform/stamp.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>

#include "dfp-format/platform/descriptor.h"
#include "dfp-format/platform/linux/file_system.h"

namespace mxflow::platform {
namespace {

using namespace std::chrono_literals;

// Files get their times from a clock that moves at least every 10 ms, so two changes within a tick look like one.
constexpr auto kTwoTicks = 20ms;
// A write sets the times when it begins.
constexpr auto kLongestWrite = 10s;

std::string boot_id() {
  const Descriptor file(::open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC));
  std::string id(36, '\0');
  return file && ::read(file.get(), id.data(), id.size()) == std::ssize(id) ? id : "";
}

enum class Writers { kNone, kSome, kUnknown };

// Linux grants a read lease only while nobody has the file open for writing, and only to its owner.
Writers writers_of(int file) {
  // A writer that came in this instant would otherwise end the process with SIGIO. SIGURG is ignored by default.
  if (::fcntl(file, F_SETSIG, SIGURG) != 0) return Writers::kUnknown;
  if (::fcntl(file, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN ? Writers::kSome : Writers::kUnknown;
  ::fcntl(file, F_SETLEASE, F_UNLCK);
  return Writers::kNone;
}

}  // namespace

std::string stamp_of(int file) {
  const std::string boot = boot_id();
  struct stat status{};
  if (boot.empty() || ::fstat(file, &status) != 0) return {};
  return fmt::format("{} {} {} {} {}.{} {}.{}", boot, status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

bool is_settled(int file) {
  struct stat status{};
  // Whole seconds come from a coarse file system, or from an image whose times are made up.
  if (!is_punctual(file_system_of(file)) || ::fstat(file, &status) != 0 || status.st_ctim.tv_nsec == 0) return false;
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(status.st_ctim.tv_sec) -
                   std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  if (age < kTwoTicks) return false;
  const Writers writers = writers_of(file);
  if (writers == Writers::kSome || (writers == Writers::kUnknown && age <= kLongestWrite)) return false;
  // A mapping sets the times only when it writes to a clean page. On overlayfs it holds the file underneath, which a
  // lease does not see.
  return (writers == Writers::kNone && file_system_of(file) != OVERLAYFS_SUPER_MAGIC) || ::fdatasync(file) == 0;
}

}  // namespace mxflow::platform
