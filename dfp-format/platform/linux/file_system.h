// Which file system a file lies on.
#pragma once

#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdint>

namespace mxflow::platform {

inline uint32_t file_system_of(int file) {
  struct statfs status{};
  return ::fstatfs(file, &status) == 0 ? static_cast<uint32_t>(status.f_type) : 0;
}

// These take their times from this machine's clock, and also note a write through a mapping.
inline bool is_punctual(uint32_t file_system) {
  constexpr uint32_t kXfs = 0x58465342;  // Headers before Linux 4.20 lack it.
  return file_system == EXT4_SUPER_MAGIC || file_system == kXfs || file_system == BTRFS_SUPER_MAGIC ||
         file_system == F2FS_SUPER_MAGIC || file_system == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace mxflow::platform
