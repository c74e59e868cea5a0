// What is slow to make, kept between processes. docs/cache.md says what it promises.
//
// A note is a small file that a key finds, and is verified whenever it is read. A blob is a large one that is named by
// its contents, so it can be absent or damaged, but never out of date. A failure of the cache is no error: what cannot
// be read is made again, and what cannot be written is left out.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "dfp-format/cache/digest.h"
#include "dfp-format/cache/folder.h"

namespace mxflow::cache {

// Several texts as one, for a key or a note, and back.
std::string join(const std::vector<std::string>& parts);
std::vector<std::string> split(std::string_view joined);

// Less than this is made about as quickly as it is found.
inline constexpr uint64_t kLeastBlobBytes = 1 << 20;

// One thread's use of the cache. Any number of these may share a folder, in any processes.
class Cache {
 public:
  // Null if it is off, or cannot be used. Throws if a setting is wrong.
  static std::unique_ptr<Cache> open();
  // Also null unless it can hold what comes of a model or program of that size, and map it.
  static std::unique_ptr<Cache> open_for_blobs(uint64_t bytes);
  Cache(Descriptor folder, std::string secret, uint64_t limit);
  // If it has written anything, it removes the entries that are longest unused, down to the limit.
  ~Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  // `kind` is a word, with which the file's name ends.
  std::optional<std::string> read_note(std::string_view kind, std::string_view key) const;
  void write_note(std::string_view kind, std::string_view key, std::string_view contents);

  Digester digester() const { return Digester(secret_); }
  // Of any file that is open for reading only. It is read only if its stamp is new. None if it cannot be read, changes
  // meanwhile, or is too large for this cache.
  Digest digest_of(int file) { return digest_up_to(largest_source(), file); }
  // The largest model or program whose results it holds.
  uint64_t largest_source() const { return limit_ / 4; }

  // Verified, and open for reading.
  Descriptor open_blob(const Digest& digest);

 private:
  friend class BlobWriter;

  std::string name_of(std::string_view kind, std::string_view key) const;
  Digest digest_up_to(uint64_t size, int file, const std::function<void(uint64_t)>& before_reading = {});
  void note_digest(int file, const std::string& stamp, const Digest& digest);
  void evict() const;

  Descriptor folder_;
  std::string secret_;
  uint64_t limit_;
  bool has_written_ = false;
};

// For one note, if there is a cache.
std::optional<std::string> read_note(std::string_view kind, std::string_view key);
void write_note(std::string_view kind, std::string_view key, std::string_view contents);

// Linux can map a file with huge pages where it was written in whole ones.
inline constexpr uint64_t kHugePageBytes = 2 << 20;

class BlobWriter {
 public:
  // The cache must outlive it.
  explicit BlobWriter(Cache& cache);

  // What has been appended can be read from it at once, and stays so whatever fails later.
  int file() const { return draft_.file(); }
  uint64_t size() const { return size_; }
  // The last `ahead` of the bytes are written, but do not count: the next call writes over them. After one call has
  // failed, all do.
  bool append(std::span<const std::byte> bytes, uint64_t ahead = 0);
  // For Cache::open_blob, which may give the equal file of another process. None if it has failed.
  Digest commit();

 private:
  Cache& cache_;
  Draft draft_;
  Digester digester_;
  uint64_t size_ = 0;
  bool has_failed_ = false;
};

}  // namespace mxflow::cache
