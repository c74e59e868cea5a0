// A folder that only this user can change, and the files in it.
#include "dfp-format/platform/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "dfp-format/platform/linux/status.h"
#include "dfp-format/platform/process.h"

namespace mxflow::platform {
namespace {

bool make_folders(const std::filesystem::path& folder) {
  struct stat status{};
  // Under sudo, a folder of root's in the user's home would cost them their own cache.
  if (::stat(folder.empty() ? "." : folder.c_str(), &status) == 0) return ::geteuid() != 0 || status.st_uid == 0;
  return errno == ENOENT && folder.has_relative_path() && make_folders(folder.parent_path()) &&
         (::mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST);
}

bool is_private(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::string user_cache_folder() {
  if (std::string folder = trusted_variable("XDG_CACHE_HOME"); folder.starts_with('/')) return folder;
  const std::string home = trusted_variable("HOME");
  return home.starts_with('/') ? home + "/.cache" : "";
}

Descriptor open_private_folder(const std::string& outer, const char* name) {
  if (!make_folders(outer)) return Descriptor();
  const Descriptor around(::open(outer.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!around || ::fstat(around.get(), &status) != 0) return Descriptor();
  // Where each user has a group of their own, new folders let it write.
  if (status.st_gid == status.st_uid) status.st_mode &= ~S_IWGRP;
  if (!is_private(status)) return Descriptor();
  ::mkdirat(around.get(), name, 0700);
  Descriptor inner(::openat(around.get(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return inner && ::fstat(inner.get(), &status) == 0 && is_private(status) ? std::move(inner) : Descriptor();
}

std::vector<std::string> names_in(int folder) {
  Descriptor again(::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::fdopendir(again.get()));
  if (!listing) return {};
  again.release();
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(listing.get())) names.emplace_back(entry->d_name);
  return names;
}

std::optional<FileStatus> status_in(int folder, const std::string& name) {
  struct stat status{};
  if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return portable(status);
}

Descriptor open_in(int folder, const std::string& name) {
  Descriptor file(::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  const bool is_fit = file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && is_private(status);
  return is_fit ? std::move(file) : Descriptor();
}

Descriptor create_in(int folder, const std::string& name) {
  Descriptor file(::openat(folder, name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
  if (file) ::flock(file.get(), LOCK_EX | LOCK_NB);
  return file;
}

bool is_unlocked(int file) { return ::flock(file, LOCK_SH | LOCK_NB) == 0; }

bool replace_in(int folder, const std::string& name, const std::string& new_name) {
  return ::renameat(folder, name.c_str(), folder, new_name.c_str()) == 0;
}

bool rename_in(int folder, const std::string& name, const std::string& new_name) {
  if (::linkat(folder, name.c_str(), folder, new_name.c_str(), 0) != 0) return false;
  remove_in(folder, name);
  return true;
}

void remove_in(int folder, const std::string& name) { ::unlinkat(folder, name.c_str(), 0); }

void touch(int file) { ::futimens(file, nullptr); }

bool set_modified(int file, int64_t seconds) {
  const std::array times{timespec{.tv_nsec = UTIME_OMIT}, timespec{.tv_sec = seconds}};
  return ::futimens(file, times.data()) == 0;
}

std::optional<DiskSpace> space_of(int folder) {
  struct statvfs disk{};
  if (::fstatvfs(folder, &disk) != 0) return std::nullopt;
  return DiskSpace{disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize};
}

uint64_t largest_file() {
  rlimit size{};
  return ::getrlimit(RLIMIT_FSIZE, &size) == 0 ? size.rlim_cur : 0;
}

}  // namespace mxflow::platform
