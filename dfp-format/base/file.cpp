// Reading files, and writing them whole or not at all.
#include "dfp-format/base/file.h"

#include <algorithm>
#include <utility>

#include "dfp-format/base/fail.h"
#include "dfp-format/base/file_kind.h"

namespace mxflow::dfp {
namespace {

[[noreturn]] void system_failure(std::string_view action, const std::string& path, std::error_code error) {
  fail(platform::is_exhaustion(error) ? ErrorKind::kResource : ErrorKind::kInvalid, "cannot {} {}: {}", action,
       quote(path), error.message());
}

}  // namespace

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(platform::open_for_reading(path_)) {
  if (!file_) system_failure("open", path_, platform::last_error());
  const platform::FileStatus status = platform::status_of(file_.get()).value_or(platform::FileStatus());
  if (status.type != platform::FileType::kRegular) {
    invalid("{} is {}", quote(path_),
            status.type == platform::FileType::kFolder ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.size;
}

void InputFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const int64_t count = platform::read_at(file_.get(), offset, bytes);
    if (count < 0) system_failure("read", path_, platform::last_error());
    if (count == 0) invalid("{} is cut off at byte {}", quote(path_), offset);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

std::string InputFile::head(size_t count) const {
  std::string text(std::min<uint64_t>(count, size_), '\0');
  read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (const std::error_code error = platform::open_output(path_, output_)) system_failure("write", path_, error);
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const int64_t count = platform::append(output_.file.get(), bytes);
    if (count < 0) system_failure("write", path_, platform::last_error());
    bytes = bytes.subspan(count);
    waiting_ += count;
  }
  // The disk works while more is written, so that the commit has little left to wait for.
  constexpr uint64_t kMostWaiting = 8 << 20;
  if (output_.target.empty() || waiting_ < kMostWaiting) return;
  platform::start_syncing(output_.file.get());
  waiting_ = 0;
}

void OutputFile::commit() {
  if (const std::error_code error = platform::take_name(output_)) system_failure("write", path_, error);
}

bool same_file(const std::string& a, const std::string& b) {
  const std::optional<platform::FileStatus> first = platform::status_of(a);
  const std::optional<platform::FileStatus> second = platform::status_of(b);
  return first && second && first->identity == second->identity;
}

std::string head_of(const std::string& path) {
  const std::optional<platform::FileStatus> status = platform::status_of(path);
  if (!status || status->type != platform::FileType::kRegular || !platform::may_read(path)) return "";
  return InputFile(path).head(kFileHeadSize);
}

void sync_folder(const std::string& folder) {
  if (const std::error_code error = platform::sync_folder(folder)) system_failure("write", folder, error);
}

}  // namespace mxflow::dfp
