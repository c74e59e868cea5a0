// Reading files, and writing them whole or not at all. Errors name the file and the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "dfp-format/platform/output.h"

namespace mxflow::dfp {

// An open regular file. Any thread may read from it.
class InputFile {
 public:
  explicit InputFile(std::string path);

  uint64_t size() const { return size_; }
  int descriptor() const { return file_.get(); }
  // Fills all of `bytes`, or throws.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  // The first `count` bytes, or all if there are fewer.
  std::string head(size_t count) const;
  std::string read_all() const { return head(size_); }

 private:
  std::string path_;
  platform::Descriptor file_;
  uint64_t size_ = 0;
};

// Writes beside `path`, and takes its place on `commit`. Until then an existing file stays as it was.
// A device, a pipe, and the standard output or error are written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  // The file and its name are then on the disk.
  void commit();

 private:
  std::string path_;
  platform::Output output_;
  uint64_t waiting_ = 0;  // Bytes that the disk has not been given yet.
};

// Whether both paths exist and lead to one file or folder.
bool same_file(const std::string& a, const std::string& b);

// The first kFileHeadSize bytes of a regular file, or none if there is no such file to read.
std::string head_of(const std::string& path);

// Puts the names in a folder on the disk.
void sync_folder(const std::string& folder);

}  // namespace mxflow::dfp
