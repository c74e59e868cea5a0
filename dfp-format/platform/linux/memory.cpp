// Aligned memory, and whole pages.
#include "dfp-format/platform/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>

namespace mxflow::platform {
namespace {

std::byte* unless_failed(void* pages) { return pages != MAP_FAILED ? static_cast<std::byte*>(pages) : nullptr; }

}  // namespace

void* allocate_aligned(size_t alignment, size_t size) {
  void* memory = nullptr;
  return ::posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void free_aligned(void* memory) { std::free(memory); }

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

std::byte* allocate_pages(size_t size) {
  return unless_failed(::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

std::byte* grow_pages(std::byte* pages, size_t size, size_t new_size) {
  return unless_failed(::mremap(pages, size, new_size, MREMAP_MAYMOVE));
}

void free_pages(std::byte* pages, size_t size) { ::munmap(pages, size); }

void prefer_huge_pages(std::byte* pages, size_t size) { ::madvise(pages, size, MADV_HUGEPAGE); }

void avoid_huge_pages(std::byte* pages, size_t size) { ::madvise(pages, size, MADV_NOHUGEPAGE); }

}  // namespace mxflow::platform
