// Reading files, and writing them whole or not at all.
#include "dfp-format/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>
#include <tuple>
#include <utility>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::dfp {
namespace {

[[noreturn]] void system_failure(std::string_view action, const std::string& path, int code) {
  const bool exhausted = code == ENOSPC || code == EDQUOT || code == EFBIG || code == EMFILE || code == ENOMEM;
  fail(exhausted ? ErrorKind::kResource : ErrorKind::kInvalid, "cannot {} {}: {}", action, quote(path),
       std::generic_category().message(code));
}

// Returns the error, or 0. Some file systems cannot sync, or not a folder.
int sync(int descriptor) { return ::fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno; }

// Up to and with the last slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// The file that `path` leads to, which need not exist.
std::string follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::string target = path;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::string next(PATH_MAX, '\0');
    const ssize_t length = ::readlink(target.c_str(), next.data(), next.size());
    if (length <= 0) return target;
    next.resize(length);
    target = next[0] == '/' ? next : folder_of(target).append(next);
  }
  system_failure("write", path, ELOOP);
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// Calls `create(path)` with new names beside `target` until it succeeds, and returns that one. Empty if it fails.
template <class Create>
std::string with_free_name(const std::string& target, const Create& create) {
  static std::atomic<unsigned> serial{0};
  while (true) {
    std::string path = fmt::format("{}.mxflow-{}-{}.tmp", folder_of(target), ::getpid(), serial++);
    if (create(path.c_str())) return path;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) system_failure("open", path_, errno);
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    invalid("{} is {}", quote(path_), S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) system_failure("read", path_, errno);
    if (count == 0) invalid("{} is cut off at byte {}", quote(path_), offset);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

std::string InputFile::head(size_t count) const {
  std::string text(std::min<uint64_t>(count, size_), '\0');
  read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  // /dev/stdout may lead to a log, which must be added to and not replaced.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!exists || !S_ISREG(status.st_mode) || !same_file(path_, link_to(stream))) continue;
    descriptor_ = ::fcntl(stream, F_DUPFD_CLOEXEC, 0);
    if (descriptor_ >= 0) return;
  }
  // A rename would ask only the folder.
  if (exists && ::faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) system_failure("write", path_, errno);
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) system_failure("write", path_, errno);
    return;
  }
  target_ = follow_links(path_);
  // A file without a name goes with the process, however that ends. Not every file system has those.
  descriptor_ = ::open((folder_of(target_) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor_ >= 0 && ::access("/proc/self/fd", X_OK) != 0) ::close(std::exchange(descriptor_, -1));
  if (descriptor_ < 0) {
    temporary_ = with_free_name(target_, [&](const char* name) {
      return (descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) >= 0;
    });
  }
  if (descriptor_ < 0) system_failure("write", path_, errno);
  if (!exists) return;
  ::fchmod(descriptor_, status.st_mode & 0777);
  // Only root may give a file away.
  std::ignore = ::fchown(descriptor_, status.st_uid, status.st_gid);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) system_failure("write", path_, errno);
    bytes = bytes.subspan(count);
    waiting_ += count;
  }
  // The disk works while more is written, so that the commit has little left to wait for.
  constexpr uint64_t kMostWaiting = 8 << 20;
  if (target_.empty() || waiting_ < kMostWaiting) return;
  ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
  waiting_ = 0;
}

void OutputFile::commit() {
  // The bytes go first, or a power cut could leave the name on an empty file.
  const bool syncs = !target_.empty();
  if (const int code = syncs ? sync(descriptor_) : 0) system_failure("write", path_, code);
  take_name();
  if (syncs) sync_folder(folder_of(target_) + ".");
}

void OutputFile::take_name() {
  if (temporary_.empty() && !target_.empty()) {
    const auto link_as = [source = link_to(descriptor_)](const char* name) {
      return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    // Only a rename replaces a file.
    if (!link_as(target_.c_str())) {
      if (errno == EEXIST) temporary_ = with_free_name(target_, link_as);
      if (temporary_.empty()) system_failure("write", path_, errno);
    }
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) system_failure("write", path_, errno);
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) system_failure("write", path_, errno);
  temporary_.clear();
}

bool same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return ::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

std::string head_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || ::access(path.c_str(), R_OK) != 0) return "";
  return InputFile(path).head(kFileHeadSize);
}

void sync_folder(const std::string& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;  // A folder may be writable but not readable.
  const int code = sync(descriptor);
  ::close(descriptor);
  if (code != 0) system_failure("write", folder, code);
}

}  // namespace mxflow::dfp
