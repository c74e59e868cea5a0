// Packed weights in a file of the cache, which processes map and share.
#pragma once

#include <functional>

#include "dfp-format/base/limits.h"
#include "dfp-format/cache/cache.h"

namespace mxflow::runtime::cpu {

// Writes all the bytes of one piece.
using Fill = std::function<void(std::byte*)>;

// It holds pieces, and knows them only by their order and sizes. So `key` must decide all that is asked of it.
class WeightFile {
 public:
  // The cache must live until `finish`.
  WeightFile(cache::Cache& cache, std::string key);

  // The next piece, whose size is a multiple of 64: from the cache if that has it, and otherwise filled and written.
  // Null if it can do neither, and from then on.
  const std::byte* next(uint64_t size, const Fill& fill);
  // Offers what was written to later sessions. The pieces stay where they are.
  void finish();

 private:
  struct Unmap {
    uint64_t size;
    void operator()(std::byte* memory) const;
  };
  using Pages = std::unique_ptr<std::byte, Unmap>;
  struct Window {
    uint64_t offset;
    Pages pages;

    uint64_t size() const { return pages.get_deleter().size; }
  };

  bool find();
  bool write(uint64_t size, const Fill& fill);
  bool map_window(int file, uint64_t offset, uint64_t size);
  bool reserve_scratch(uint64_t size);

  cache::Cache* cache_;  // Null once it has finished or given up.
  std::string key_;
  std::vector<std::string> sizes_;  // Of the pieces in the file.
  size_t pieces_ = 0;
  uint64_t end_ = 0;  // Of the pieces so far.
  std::vector<Window> windows_;
  std::vector<dfp::Charge> charges_;
  // These two are for writing.
  std::optional<cache::BlobWriter> writer_;
  Pages scratch_;
};

}  // namespace mxflow::runtime::cpu
