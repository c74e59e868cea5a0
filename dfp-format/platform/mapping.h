// Files in memory, which processes share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxflow::platform {

// Whether it lies on a file system of this machine alone, where a mapping outlives the file's name. Only then may the
// rest be called.
bool is_mappable(int file);

// It may reach beyond the file's end, for what is written later. If `place` is not null, it replaces the mapping there.
// Null on failure. `free_pages` ends it.
std::byte* map_for_reading(std::byte* place, int file, uint64_t offset, uint64_t size);

// Reading would bring it into memory in small pages, and mappings would get those.
void fetch_in_huge_pages(int file, uint64_t size);

}  // namespace mxflow::platform
