// Files in memory, which processes share.
#include "dfp-format/platform/mapping.h"

#include <sys/mman.h>

#include "dfp-format/platform/linux/file_system.h"
#include "dfp-format/platform/memory.h"

namespace mxflow::platform {

bool is_mappable(int file) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  const uint32_t file_system = file_system_of(file);
  return is_punctual(file_system) || file_system == TMPFS_MAGIC || file_system == kZfs;
}

std::byte* map_for_reading(std::byte* place, int file, uint64_t offset, uint64_t size) {
  void* memory =
      ::mmap(place, size, PROT_READ, MAP_SHARED | (place != nullptr ? MAP_FIXED : 0), file, static_cast<off_t>(offset));
  if (memory == MAP_FAILED) return nullptr;
  prefer_huge_pages(static_cast<std::byte*>(memory), size);
  return static_cast<std::byte*>(memory);
}

void fetch_in_huge_pages(int file, uint64_t size) {
  // MADV_POPULATE_READ, which a wheel must use though it is built with older headers. Linux before 5.14 refuses it.
  constexpr int kPopulateForReading = 22;
  std::byte* pages = map_for_reading(nullptr, file, 0, size);
  if (pages == nullptr) return;
  ::madvise(pages, size, kPopulateForReading);
  free_pages(pages, size);
}

}  // namespace mxflow::platform
