// Notes, blobs and their eviction.
#include "dfp-format/cache/cache.h"

#include <algorithm>
#include <charconv>
#include <ctime>
#include <map>

#include "dfp-format/base/limits.h"
#include "dfp-format/platform/build_identity.h"
#include "dfp-format/platform/mapping.h"
#include "dfp-format/platform/process.h"
#include "dfp-format/platform/stamp.h"

namespace mxflow::cache {
namespace {

constexpr const char* kSecretName = "secret";
constexpr std::string_view kBlobSuffix = ".blob";
// The kind of note that holds a file's stamp and digest.
constexpr std::string_view kSeen = "seen";
// Eviction looks at each.
constexpr size_t kMostEntries = 4096;
// It stays in the CPU's cache between the read and the hash.
constexpr size_t kDigestBlock = 256 << 10;

// The file has the secret, and then its digest of itself.
std::string sealed(const std::string& secret) { return secret + Digester(secret).add(secret).digest(); }

std::string read_secret(int folder) {
  const std::string stored = read_entry(platform::open_in(folder, kSecretName).get());
  const std::string secret = stored.substr(0, kSecretSize);
  return secret.size() == kSecretSize && stored == sealed(secret) ? secret : "";
}

// A new one finds none of the old entries.
std::string secret_of(int folder) {
  if (std::string secret = read_secret(folder); !secret.empty()) return secret;
  std::string fresh = platform::random_bytes(kSecretSize);
  if (fresh.empty()) return {};
  const std::string stored = sealed(fresh);
  Draft draft(folder);
  if (draft.write(0, std::as_bytes(std::span(stored))) && draft.add(kSecretName)) return fresh;
  // Another process came first, or the file is damaged.
  const std::string theirs = read_secret(folder);
  return theirs.empty() && draft.replace(kSecretName) ? fresh : theirs;
}

std::string place_of(const platform::FileStatus& status) {
  return fmt::format("{} {}", status.identity.first, status.identity.second);
}

}  // namespace

std::string join(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) joined.append(std::to_string(part.size())).append(":").append(part);
  return joined;
}

std::vector<std::string> split(std::string_view joined) {
  std::vector<std::string> parts;
  for (size_t colon = 0; (colon = joined.find(':')) != std::string_view::npos;) {
    size_t size = 0;
    const std::string digits(joined.substr(0, colon));
    std::from_chars(digits.data(), digits.data() + digits.size(), size);
    joined.remove_prefix(colon + 1 + parts.emplace_back(joined.substr(colon + 1, size)).size());
  }
  return parts;
}

std::unique_ptr<Cache> Cache::open() {
  Descriptor folder = open_folder();
  if (!folder) return nullptr;
  const uint64_t limit = size_limit();
  std::string secret = secret_of(folder.get());
  return secret.empty() ? nullptr : std::make_unique<Cache>(std::move(folder), std::move(secret), limit);
}

std::unique_ptr<Cache> Cache::open_for_blobs(uint64_t bytes) {
  std::unique_ptr<Cache> cache = open();
  const bool is_fit = cache && bytes <= cache->largest_source() && platform::is_mappable(cache->folder_.get()) &&
                      !platform::stamp_of(cache->folder_.get()).empty() && !platform::own_build_identity().empty();
  return is_fit ? std::move(cache) : nullptr;
}

Cache::Cache(Descriptor folder, std::string secret, uint64_t limit)
    : folder_(std::move(folder)), secret_(std::move(secret)), limit_(limit) {}

Cache::~Cache() {
  try {
    if (has_written_) evict();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory is short, and the next writer evicts.
  }
}

std::string Cache::name_of(std::string_view kind, std::string_view key) const {
  return fmt::format("{}.{}", digester().add(key).digest(), kind);
}

std::optional<std::string> Cache::read_note(std::string_view kind, std::string_view key) const {
  const std::string name = name_of(kind, key);
  const Descriptor file = platform::open_in(folder_.get(), name);
  if (!file) return std::nullopt;
  const std::string stored = read_entry(file.get());
  std::string contents = stored.substr(std::min(stored.size(), kDigestSize));
  if (!stored.starts_with(digester().add(name).add(contents).digest())) return std::nullopt;
  platform::touch(file.get());  // Its last use.
  return contents;
}

void Cache::write_note(std::string_view kind, std::string_view key, std::string_view contents) {
  const std::string name = name_of(kind, key);
  const std::string stored = digester().add(name).add(contents).digest().append(contents);
  Draft draft(folder_.get());
  has_written_ |= draft.write(0, std::as_bytes(std::span(stored))) && draft.replace(name);
}

void Cache::note_digest(int file, const std::string& stamp, const Digest& digest) {
  if (const auto status = platform::status_of(file)) write_note(kSeen, place_of(*status), digest + stamp);
}

Digest Cache::digest_up_to(uint64_t size, int file, const std::function<void(uint64_t)>& before_reading) {
  const std::string stamp = platform::stamp_of(file);
  const platform::FileStatus status = platform::status_of(file).value_or(platform::FileStatus());
  if (stamp.empty() || status.type != platform::FileType::kRegular || status.size > size) return {};
  const std::string seen = read_note(kSeen, place_of(status)).value_or("");
  if (seen.size() == kDigestSize + stamp.size() && seen.ends_with(stamp)) return seen.substr(0, kDigestSize);

  const bool may_remember = status.size >= kLeastBlobBytes && platform::is_settled(file);
  if (before_reading) before_reading(status.size);
  Digester contents = digester();
  std::vector<std::byte> block(kDigestBlock);
  for (uint64_t offset = 0; offset < status.size;) {
    dfp::LimitScope::check_time();
    const int64_t count = platform::read_at(file, offset, block);
    if (count <= 0) return {};
    contents.add(std::span(block).first(count));
    offset += count;
  }
  if (platform::stamp_of(file) != stamp) return {};
  if (may_remember) note_digest(file, stamp, contents.digest());
  return contents.digest();
}

Descriptor Cache::open_blob(const Digest& digest) {
  Descriptor file = platform::open_in(folder_.get(), digest + std::string(kBlobSuffix));
  const auto fetch = [&](uint64_t size) { platform::fetch_in_huge_pages(file.get(), size); };
  return file && digest_up_to(limit_, file.get(), fetch) == digest ? std::move(file) : Descriptor();
}

void Cache::evict() const {
  std::map<std::string, platform::FileStatus> entries;
  for (const std::string& name : entry_names(folder_.get())) {
    if (const auto status = platform::status_in(folder_.get(), name)) entries[name] = *status;
  }
  std::vector<std::pair<platform::FileTime, std::string>> by_last_use;
  for (const auto& [name, status] : entries) {
    platform::FileTime used = status.modified;
    if (name.ends_with(kBlobSuffix)) {
      // To touch a blob would change its stamp.
      const auto note = entries.find(name_of(kSeen, place_of(status)));
      used = note != entries.end() ? note->second.modified : status.changed;
    }
    by_last_use.emplace_back(used, name);
  }
  std::ranges::sort(by_last_use, std::greater());
  uint64_t bytes = 0;
  size_t count = 0;
  for (const auto& [used, name] : by_last_use) {
    bytes += entries.at(name).size;
    if (bytes > limit_ || ++count > kMostEntries) platform::remove_in(folder_.get(), name);
  }
}

std::optional<std::string> read_note(std::string_view kind, std::string_view key) {
  const std::unique_ptr<Cache> cache = Cache::open();
  return cache ? cache->read_note(kind, key) : std::nullopt;
}

void write_note(std::string_view kind, std::string_view key, std::string_view contents) {
  if (const std::unique_ptr<Cache> cache = Cache::open()) cache->write_note(kind, key, contents);
}

BlobWriter::BlobWriter(Cache& cache) : cache_(cache), draft_(cache.folder_.get()), digester_(cache.digester()) {
  // Here, since a process that is killed at each start never comes to evict.
  remove_abandoned_drafts(cache.folder_.get());
}

bool BlobWriter::append(std::span<const std::byte> bytes, uint64_t ahead) {
  has_failed_ = has_failed_ || size_ + bytes.size() > cache_.limit_ || !has_room(cache_.folder_.get(), bytes.size()) ||
                !draft_.write(size_, bytes);
  if (has_failed_) return false;
  digester_.add(bytes.first(bytes.size() - ahead));
  size_ += bytes.size() - ahead;
  return true;
}

Digest BlobWriter::commit() {
  // With this time in the past, even a write within the clock's present tick changes the stamp.
  const int64_t modified = std::time(nullptr) - 2;
  if (has_failed_ || !platform::set_modified(file(), modified)) return {};
  Digest digest = digester_.digest();
  const std::string name = digest + std::string(kBlobSuffix);
  if (!draft_.add(name)) {
    if (cache_.open_blob(digest)) return digest;
    if (!draft_.replace(name)) return {};
  }
  cache_.has_written_ = true;
  const std::string stamp = platform::stamp_of(file());
  if (const auto status = platform::status_of(file()); status && status->modified.first == modified) {
    cache_.note_digest(file(), stamp, digest);
  }
  return digest;
}

}  // namespace mxflow::cache
