// Looking at files and reading them. Here as in all of this folder, paths are UTF-8 and nothing throws an Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include "dfp-format/platform/descriptor.h"

namespace mxflow::platform {

// Why the call that this thread has just made failed.
std::error_code last_error();
// Whether it says that space, memory or descriptors have run out.
bool is_exhaustion(std::error_code error);

enum class FileType { kRegular, kFolder, kPipe, kOther };
// The same for all paths that lead to one file: its device, and its number there.
using FileIdentity = std::pair<uint64_t, uint64_t>;
// Seconds since 1970, and nanoseconds.
using FileTime = std::pair<int64_t, int64_t>;

struct FileStatus {
  FileType type = FileType::kOther;
  uint64_t size = 0;
  FileIdentity identity;
  FileTime modified;  // Its contents.
  FileTime changed;   // Those, or anything else about it.
};

std::optional<FileStatus> status_of(int file);
// Of what it leads to.
std::optional<FileStatus> status_of(const std::string& path);

// It does not wait for a pipe's writer, nor keep others from changing or removing the file.
Descriptor open_for_reading(const std::string& path);
// A path that leads to an open file. On Linux it does so whatever becomes of the file's name.
std::string path_to(int file);
bool may_read(const std::string& path);
// Whether it exists, and this user may not write to it.
bool is_write_protected(const std::string& path);

// These move some of the bytes and return their number, or -1. Any thread may call them.
int64_t read_at(int file, uint64_t offset, std::span<std::byte> bytes);
int64_t write_at(int file, uint64_t offset, std::span<const std::byte> bytes);

}  // namespace mxflow::platform
