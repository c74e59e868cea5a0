// Aligned memory, and whole pages.
#include "dfp-format/platform/memory.h"

#include <malloc.h>

#include <cstring>

#include "dfp-format/platform/windows/system.h"

namespace mxflow::platform {

void* allocate_aligned(size_t alignment, size_t size) { return ::_aligned_malloc(size, alignment); }

void free_aligned(void* memory) { ::_aligned_free(memory); }

void trim_heap() { ::_heapmin(); }

std::byte* allocate_pages(size_t size) {
  return static_cast<std::byte*>(::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

std::byte* grow_pages(std::byte* pages, size_t size, size_t new_size) {
  std::byte* grown = allocate_pages(new_size);
  if (grown == nullptr) return nullptr;
  std::memcpy(grown, pages, size);
  free_pages(pages, size);
  return grown;
}

void free_pages(std::byte* pages, size_t /*size*/) { ::VirtualFree(pages, 0, MEM_RELEASE); }

// Windows gives large pages only on request, and only to privileged programs.
void prefer_huge_pages(std::byte* /*pages*/, size_t /*size*/) {}

void avoid_huge_pages(std::byte* /*pages*/, size_t /*size*/) {}

}  // namespace mxflow::platform
