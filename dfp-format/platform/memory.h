// Aligned memory, and whole pages.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxflow::platform {

// Null on failure, like all that follows.
void* allocate_aligned(size_t alignment, size_t size);
void free_aligned(void* memory);
// Hands the heap's unused pages back to the system.
void trim_heap();

// Zeros, which take memory only once they are touched.
std::byte* allocate_pages(size_t size);
// It keeps their contents, and may move them. If it fails, they stay as they are.
std::byte* grow_pages(std::byte* pages, size_t size, size_t new_size);
void free_pages(std::byte* pages, size_t size);

// Advice, which the system may ignore.
void prefer_huge_pages(std::byte* pages, size_t size);
void avoid_huge_pages(std::byte* pages, size_t size);

}  // namespace mxflow::platform
