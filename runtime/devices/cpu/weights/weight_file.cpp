// Packed weights in a file of the cache. A note has the blob's digest, and then the sizes of its pieces.
#include "runtime/devices/cpu/weights/weight_file.h"

#include <algorithm>
#include <cstring>

#include "dfp-format/platform/mapping.h"
#include "dfp-format/platform/memory.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr std::string_view kWeightsNote = "weights";
// A file that is being written is mapped this far beyond its end, for the next pieces.
constexpr uint64_t kWindowAhead = 32 << 20;

uint64_t in_huge_pages(uint64_t bytes) {
  return (bytes + cache::kHugePageBytes - 1) / cache::kHugePageBytes * cache::kHugePageBytes;
}

}  // namespace

void WeightFile::Unmap::operator()(std::byte* memory) const { platform::free_pages(memory, size); }

WeightFile::WeightFile(cache::Cache& cache, std::string key) : cache_(&cache), key_(std::move(key)) {}

bool WeightFile::map_window(int file, uint64_t offset, uint64_t size) {
  Pages pages(platform::map_for_reading(nullptr, file, offset, size), Unmap{size});
  if (!pages) return false;
  windows_.push_back({offset, std::move(pages)});
  return true;
}

bool WeightFile::find() {
  std::vector<std::string> note = cache::split(cache_->read_note(kWeightsNote, key_).value_or(""));
  if (note.empty()) return false;
  const cache::Descriptor file = cache_->open_blob(note[0]);
  const std::optional<platform::FileStatus> status = file ? platform::status_of(file.get()) : std::nullopt;
  if (!status || !map_window(file.get(), 0, status->size)) return false;
  sizes_.assign(note.begin() + 1, note.end());
  return true;
}

bool WeightFile::reserve_scratch(uint64_t size) {
  if (scratch_ && size <= scratch_.get_deleter().size) return true;
  size = in_huge_pages(size);
  std::byte* memory = scratch_ ? platform::grow_pages(scratch_.get(), scratch_.get_deleter().size, size)
                               : platform::allocate_pages(size);
  if (memory == nullptr) return false;
  std::ignore = scratch_.release();
  scratch_ = Pages(memory, Unmap{size});
  platform::prefer_huge_pages(memory, size);
  return true;
}

// A write to a mapping would cost a fault for each small page, and end the process if the disk were full.
bool WeightFile::write(uint64_t size, const Fill& fill) {
  // The file only ever grows by whole huge pages.
  const uint64_t ahead = end_ + size > in_huge_pages(end_) ? in_huge_pages(end_ + size) - (end_ + size) : 0;
  if (!reserve_scratch(size + cache::kHugePageBytes)) return false;
  fill(scratch_.get());
  std::memset(scratch_.get() + size, 0, ahead);
  if (!writer_->append({scratch_.get(), size + ahead}, ahead)) return false;
  sizes_.push_back(std::to_string(size));
  if (!windows_.empty() && end_ + size <= windows_.back().offset + windows_.back().size()) return true;
  const uint64_t offset = end_ - end_ % cache::kHugePageBytes;
  return map_window(writer_->file(), offset, in_huge_pages(end_ + size) - offset + kWindowAhead);
}

const std::byte* WeightFile::next(uint64_t size, const Fill& fill) {
  if (cache_ == nullptr) return nullptr;
  dfp::Charge charge(size);
  if (pieces_ == 0 && !find()) writer_.emplace(*cache_);
  if (writer_ ? !write(size, fill) : pieces_ == sizes_.size() || sizes_[pieces_] != std::to_string(size)) {
    writer_.reset();
    finish();
    return nullptr;
  }
  charges_.push_back(std::move(charge));
  ++pieces_;
  const uint64_t offset = std::exchange(end_, end_ + size);
  return windows_.back().pages.get() + (offset - windows_.back().offset);
}

void WeightFile::finish() {
  if (writer_) {
    const uint64_t rest = in_huge_pages(end_) - end_;
    std::memset(scratch_.get(), 0, rest);
    writer_->append({scratch_.get(), rest});
    const cache::Digest digest = writer_->commit();
    if (const cache::Descriptor file = cache_->open_blob(digest)) {
      sizes_.insert(sizes_.begin(), digest);
      cache_->write_note(kWeightsNote, key_, cache::join(sizes_));
      // Of processes that start together, all take the file of the first to finish. It has the same bytes.
      for (const Window& window : windows_) {
        if (platform::map_for_reading(window.pages.get(), file.get(), window.offset, window.size()) == nullptr) {
          fail(ErrorKind::kResource, "out of memory: cannot map the packed weights");
        }
      }
    }
  }
  writer_.reset();
  scratch_.reset();
  sizes_ = {};
  cache_ = nullptr;
}

}  // namespace mxflow::runtime::cpu
