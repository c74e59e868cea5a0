// The cache's folder.
#include "dfp-format/cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "dfp-format/base/fail.h"
#include "dfp-format/cache/digest.h"

namespace mxflow::cache {
namespace {

// The outer folder may hold the user's files, also in a folder with any usual name.
constexpr const char* kOwnFolder = "mxflow-entries";
constexpr std::string_view kDraftSuffix = ".draft";
constexpr uint64_t kUsualLimit = uint64_t{16} << 30;
// A tenth of the disk stays free, or this much.
constexpr uint64_t kAmpleRoom = uint64_t{2} << 30;
constexpr int64_t kLargestNote = int64_t{1} << 30;

std::string setting(const char* variable) {
  const char* value = ::secure_getenv(variable);
  return value != nullptr ? value : "";
}

// Whoever means to turn the cache off must not get a folder named "0", with copies of their models.
void check_is_no_switch(const char* variable, const std::string& value) {
  for (const char* word : {"0", "1", "on", "off", "no", "yes", "true", "false", "none"}) {
    if (::strcasecmp(word, value.c_str()) == 0) invalid("{} must be a folder or 'off', not {}", variable, quote(value));
  }
}

// Empty for none.
std::filesystem::path chosen_folder() {
  for (const char* variable : {"MXFLOW_CACHE", "MXFLOW_CACHE_DIR"}) {
    const std::string folder = setting(variable);
    if (folder == "off") return {};
    check_is_no_switch(variable, folder);
    if (!folder.empty()) return folder;
  }
  for (const auto& [variable, within] : {std::pair{"XDG_CACHE_HOME", "mxflow"}, {"HOME", ".cache/mxflow"}}) {
    if (const std::filesystem::path folder = setting(variable); folder.is_absolute()) return folder / within;
  }
  return {};
}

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

Descriptor open_folder() {
  const std::filesystem::path path = chosen_folder();
  if (path.empty() || !make_folders(path)) return Descriptor();
  const Descriptor outer(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!outer || ::fstat(outer.get(), &status) != 0) return Descriptor();
  // Where each user has a group of their own, new folders let it write.
  if (status.st_gid == status.st_uid) status.st_mode &= ~S_IWGRP;
  if (!is_private(status)) return Descriptor();
  ::mkdirat(outer.get(), kOwnFolder, 0700);
  Descriptor inner(::openat(outer.get(), kOwnFolder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return inner && ::fstat(inner.get(), &status) == 0 && is_private(status) ? std::move(inner) : Descriptor();
}

uint64_t size_limit() {
  const std::string text = setting("MXFLOW_CACHE_SIZE");
  if (text.empty()) return kUsualLimit;
  uint32_t count = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || (unit != std::string_view("M") && unit != std::string_view("G"))) {
    invalid("MXFLOW_CACHE_SIZE must be a size such as 500M or 20G, not {}", quote(text));
  }
  return uint64_t{count} << (*unit == 'M' ? 20 : 30);
}

bool has_room(int folder, uint64_t bytes) {
  struct statvfs disk{};
  return ::fstatvfs(folder, &disk) == 0 &&
         bytes + std::min<uint64_t>(disk.f_blocks * disk.f_frsize / 10, kAmpleRoom) <= disk.f_bavail * disk.f_frsize;
}

Descriptor open_entry(int folder, const std::string& name) {
  Descriptor file(::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  const bool is_fit = file && ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && is_private(status);
  return is_fit ? std::move(file) : Descriptor();
}

std::string read_entry(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0 || status.st_size > kLargestNote) return {};
  std::string contents(status.st_size, '\0');
  return ::pread(file, contents.data(), contents.size(), 0) == status.st_size ? contents : "";
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  return ::getrandom(bytes.data(), count, GRND_NONBLOCK) == static_cast<ssize_t>(count) ? bytes : "";
}

std::vector<std::string> entry_names(int folder) {
  Descriptor again(::openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::fdopendir(again.get()));
  if (!listing) return {};
  again.release();
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name.find_first_not_of("0123456789abcdef") == kDigestSize && name[kDigestSize] == '.') names.emplace_back(name);
  }
  return names;
}

// A draft is locked from before its first write.
void remove_abandoned_drafts(int folder) {
  for (const std::string& name : entry_names(folder)) {
    const Descriptor file = name.ends_with(kDraftSuffix) ? open_entry(folder, name) : Descriptor();
    if (file && ::lseek(file.get(), 0, SEEK_END) > 0 && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
      ::unlinkat(folder, name.c_str(), 0);
    }
  }
}

Draft::Draft(int folder) : folder_(folder) {
  for (const char byte : random_bytes(kDigestSize / 2)) name_ += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  if (name_.empty()) return;
  name_ += kDraftSuffix;
  file_ = Descriptor(::openat(folder, name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
  if (file_) {
    ::flock(file_.get(), LOCK_EX | LOCK_NB);
  } else {
    name_.clear();
  }
}

Draft::~Draft() { discard(); }

void Draft::discard() {
  if (!name_.empty()) ::unlinkat(folder_, name_.c_str(), 0);
  name_.clear();
}

bool Draft::write(uint64_t offset, std::span<const std::byte> bytes) {
  // Going beyond this limit would end the process with a signal.
  if (rlimit size{}; ::getrlimit(RLIMIT_FSIZE, &size) != 0 || offset + bytes.size() > size.rlim_cur) discard();
  while (!name_.empty() && !bytes.empty()) {
    const ssize_t count = ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count > 0) {
      offset += count;
      bytes = bytes.subspan(count);
    } else if (count == 0 || errno != EINTR) {
      discard();
    }
  }
  return !name_.empty();
}

bool Draft::replace(const std::string& name) {
  if (name_.empty() || ::renameat(folder_, name_.c_str(), folder_, name.c_str()) != 0) return false;
  name_.clear();
  return true;
}

bool Draft::add(const std::string& name) {
  if (name_.empty() || ::linkat(folder_, name_.c_str(), folder_, name.c_str(), 0) != 0) return false;
  discard();
  return true;
}

}  // namespace mxflow::cache
