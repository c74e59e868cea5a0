// Writing a file that takes another's place in one step.
#include "dfp-format/platform/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <tuple>

namespace mxflow::platform {
namespace {

// Some file systems cannot sync, or not a folder.
std::error_code sync(int file) { return ::fsync(file) == 0 || errno == EINVAL ? std::error_code() : last_error(); }

// Up to and with the last slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// The file that `path` leads to, which need not exist. None if the links go in a circle.
std::optional<std::string> follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::string target = path;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::string next(PATH_MAX, '\0');
    const ssize_t length = ::readlink(target.c_str(), next.data(), next.size());
    if (length <= 0) return target;
    next.resize(length);
    target = next[0] == '/' ? next : folder_of(target).append(next);
  }
  return std::nullopt;
}

bool leads_to(const std::string& path, const std::string& other) {
  const std::optional<FileStatus> first = status_of(path);
  const std::optional<FileStatus> second = status_of(other);
  return first && second && first->identity == second->identity;
}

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

Output::~Output() {
  if (!temporary.empty()) ::unlink(temporary.c_str());
}

std::error_code open_output(const std::string& path, Output& output) {
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  // /dev/stdout may lead to a log, which must be added to and not replaced.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!exists || !S_ISREG(status.st_mode) || !leads_to(path, path_to(stream))) continue;
    output.file = Descriptor(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
    if (output.file) return {};
  }
  // A rename would ask only the folder.
  if (exists && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) return last_error();
  if (exists && !S_ISREG(status.st_mode)) {
    output.file = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return output.file ? std::error_code() : last_error();
  }
  const std::optional<std::string> target = follow_links(path);
  if (!target) return std::make_error_code(std::errc::too_many_symbolic_link_levels);
  output.target = *target;
  // A file without a name goes with the process, however that ends. Not every file system has those.
  output.file = Descriptor(::open((folder_of(*target) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
  if (output.file && ::access("/proc/self/fd", X_OK) != 0) output.file = Descriptor();
  if (!output.file) {
    output.temporary = with_free_name(*target, [&](const char* name) {
      output.file = Descriptor(::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      return static_cast<bool>(output.file);
    });
  }
  if (!output.file) return last_error();
  if (!exists) return {};
  ::fchmod(output.file.get(), status.st_mode & 0777);
  // Only root may give a file away.
  std::ignore = ::fchown(output.file.get(), status.st_uid, status.st_gid);
  return {};
}

int64_t append(int file, std::span<const std::byte> bytes) {
  return TEMP_FAILURE_RETRY(::write(file, bytes.data(), bytes.size()));
}

void start_syncing(int file) { ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE); }

std::error_code take_name(Output& output) {
  if (output.target.empty()) return ::close(output.file.release()) == 0 ? std::error_code() : last_error();
  // The bytes go first, or a power cut could leave the name on an empty file.
  if (const std::error_code error = sync(output.file.get())) return error;
  if (output.temporary.empty()) {
    const auto link_as = [source = path_to(output.file.get())](const char* name) {
      return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    // Only a rename replaces a file.
    if (!link_as(output.target.c_str())) {
      if (errno == EEXIST) output.temporary = with_free_name(output.target, link_as);
      if (output.temporary.empty()) return last_error();
    }
  }
  if (::close(output.file.release()) != 0) return last_error();
  if (!output.temporary.empty() && std::rename(output.temporary.c_str(), output.target.c_str()) != 0) {
    return last_error();
  }
  output.temporary.clear();
  return sync_folder(folder_of(output.target) + ".");
}

std::error_code sync_folder(const std::string& folder) {
  const Descriptor file(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A folder may be writable but not readable.
  return file ? sync(file.get()) : std::error_code();
}

bool is_standard_output(const std::string& path) { return leads_to(path, "/dev/stdout"); }

bool is_standard_error(const std::string& path) { return leads_to(path, "/dev/stderr"); }

bool is_null_device(const std::string& path) { return leads_to(path, "/dev/null"); }

}  // namespace mxflow::platform
