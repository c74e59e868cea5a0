// The cache's folder.
#include "dfp-format/cache/folder.h"

#include <algorithm>
#include <charconv>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/letters.h"
#include "dfp-format/cache/digest.h"
#include "dfp-format/platform/process.h"

namespace mxflow::cache {
namespace {

// The outer folder may hold the user's files, also in a folder with any usual name.
constexpr const char* kOwnFolder = "mxflow-entries";
constexpr std::string_view kDraftSuffix = ".draft";
constexpr uint64_t kUsualLimit = uint64_t{16} << 30;
// A tenth of the disk stays free, or this much.
constexpr uint64_t kAmpleRoom = uint64_t{2} << 30;
constexpr uint64_t kLargestNote = uint64_t{1} << 30;

// Whoever means to turn the cache off must not get a folder named "0", with copies of their models.
void check_is_no_switch(const char* variable, const std::string& value) {
  for (const char* word : {"0", "1", "on", "off", "no", "yes", "true", "false", "none"}) {
    if (dfp::same_letters(word, value)) invalid("{} must be a folder or 'off', not {}", variable, quote(value));
  }
}

// Empty for none.
std::string chosen_folder() {
  for (const char* variable : {"MXFLOW_CACHE", "MXFLOW_CACHE_DIR"}) {
    std::string folder = platform::trusted_variable(variable);
    if (folder == "off") return {};
    check_is_no_switch(variable, folder);
    if (!folder.empty()) return folder;
  }
  const std::string usual = platform::user_cache_folder();
  return usual.empty() ? usual : usual + "/mxflow";
}

}  // namespace

Descriptor open_folder() {
  const std::string path = chosen_folder();
  return path.empty() ? Descriptor() : platform::open_private_folder(path, kOwnFolder);
}

uint64_t size_limit() {
  const std::string text = platform::trusted_variable("MXFLOW_CACHE_SIZE");
  if (text.empty()) return kUsualLimit;
  uint32_t count = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || (unit != std::string_view("M") && unit != std::string_view("G"))) {
    invalid("MXFLOW_CACHE_SIZE must be a size such as 500M or 20G, not {}", quote(text));
  }
  return uint64_t{count} << (*unit == 'M' ? 20 : 30);
}

bool has_room(int folder, uint64_t bytes) {
  const std::optional<platform::DiskSpace> disk = platform::space_of(folder);
  return disk && bytes + std::min(disk->total / 10, kAmpleRoom) <= disk->available;
}

std::string read_entry(int file) {
  const std::optional<platform::FileStatus> status = platform::status_of(file);
  if (!status || status->size > kLargestNote) return {};
  std::string contents(status->size, '\0');
  return platform::read_at(file, 0, std::as_writable_bytes(std::span(contents))) == std::ssize(contents) ? contents
                                                                                                         : "";
}

std::vector<std::string> entry_names(int folder) {
  std::vector<std::string> names = platform::names_in(folder);
  std::erase_if(names, [](const std::string& name) {
    return name.find_first_not_of("0123456789abcdef") != kDigestSize || name[kDigestSize] != '.';
  });
  return names;
}

// A draft is locked from before its first write.
void remove_abandoned_drafts(int folder) {
  for (const std::string& name : entry_names(folder)) {
    if (!name.ends_with(kDraftSuffix)) continue;
    const Descriptor file = platform::open_in(folder, name);
    const std::optional<platform::FileStatus> status = file ? platform::status_of(file.get()) : std::nullopt;
    if (status && status->size > 0 && platform::is_unlocked(file.get())) platform::remove_in(folder, name);
  }
}

Draft::Draft(int folder) : folder_(folder) {
  for (const char byte : platform::random_bytes(kDigestSize / 2)) {
    name_ += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  if (name_.empty()) return;
  name_ += kDraftSuffix;
  file_ = platform::create_in(folder, name_);
  if (!file_) name_.clear();
}

Draft::~Draft() { discard(); }

void Draft::discard() {
  if (!name_.empty()) platform::remove_in(folder_, name_);
  name_.clear();
}

bool Draft::write(uint64_t offset, std::span<const std::byte> bytes) {
  if (offset + bytes.size() > platform::largest_file()) discard();
  while (!name_.empty() && !bytes.empty()) {
    const int64_t count = platform::write_at(file_.get(), offset, bytes);
    if (count > 0) {
      offset += count;
      bytes = bytes.subspan(count);
    } else {
      discard();
    }
  }
  return !name_.empty();
}

bool Draft::replace(const std::string& name) {
  if (name_.empty() || !platform::replace_in(folder_, name_, name)) return false;
  name_.clear();
  return true;
}

bool Draft::add(const std::string& name) {
  if (name_.empty() || !platform::rename_in(folder_, name_, name)) return false;
  name_.clear();
  return true;
}

}  // namespace mxflow::cache
