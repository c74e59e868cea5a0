// The cache's folder: where it is, whether it can be trusted, and how files get into it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/platform/private_folder.h"

namespace mxflow::cache {

using platform::Descriptor;

// The folder of the entries, which is made if need be. None if the cache is off, or if others could change it.
// Throws if its setting is a word such as "no".
Descriptor open_folder();

// The most bytes that it may hold. Throws if MXFLOW_CACHE_SIZE is no size.
uint64_t size_limit();

// Whether a file of that size leaves the disk room for others.
bool has_room(int folder, uint64_t bytes);

// Empty if it cannot be read.
std::string read_entry(int file);

// Of the files that are named as the cache names its own, drafts too.
std::vector<std::string> entry_names(int folder);

// Those of processes that were killed.
void remove_abandoned_drafts(int folder);

// A file that others find only once it is whole. It is not synced: whoever reads it after a power cut verifies it.
class Draft {
 public:
  // The folder must outlive it.
  explicit Draft(int folder);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int file() const { return file_.get(); }
  // After one write has failed, so does all else.
  bool write(uint64_t offset, std::span<const std::byte> bytes);
  bool replace(const std::string& name);
  // Fails if the name is taken.
  bool add(const std::string& name);

 private:
  int folder_;
  std::string name_;  // Empty once it has its real one, or has failed.
  Descriptor file_;

  void discard();
};

}  // namespace mxflow::cache
