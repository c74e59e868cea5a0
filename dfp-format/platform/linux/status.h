// From the system's description of a file to the portable one.
#pragma once

#include <sys/stat.h>

#include "dfp-format/platform/files.h"

namespace mxflow::platform {

inline FileStatus portable(const struct stat& status) {
  const FileType type = S_ISREG(status.st_mode)    ? FileType::kRegular
                        : S_ISDIR(status.st_mode)  ? FileType::kFolder
                        : S_ISFIFO(status.st_mode) ? FileType::kPipe
                                                   : FileType::kOther;
  return {.type = type,
          .size = static_cast<uint64_t>(status.st_size),
          .identity = {status.st_dev, status.st_ino},
          .modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          .changed = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
}

}  // namespace mxflow::platform
