// Looking at files and reading them.
#include "dfp-format/platform/files.h"

#include "dfp-format/platform/windows/system.h"

namespace mxflow::platform {
namespace {

FileTime since_1970(LARGE_INTEGER ticks) {
  return {ticks.QuadPart / kTicksInSecond - kSecondsSince1601, ticks.QuadPart % kTicksInSecond * 100};
}

OVERLAPPED place_at(uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

}  // namespace

Descriptor::~Descriptor() {
  const DWORD error = ::GetLastError();
  if (number_ >= 0) ::CloseHandle(handle_of(number_));
  ::SetLastError(error);
}

// The usual faults get the words that they have on Linux.
std::error_code last_error() {
  using enum std::errc;
  switch (const DWORD code = ::GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
      return make_error_code(no_such_file_or_directory);
    case ERROR_ACCESS_DENIED:
      return make_error_code(permission_denied);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return make_error_code(no_space_on_device);
    case ERROR_FILE_TOO_LARGE:
      return make_error_code(file_too_large);
    case ERROR_TOO_MANY_OPEN_FILES:
      return make_error_code(too_many_files_open);
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
      return make_error_code(not_enough_memory);
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED:
      return make_error_code(broken_pipe);
    case ERROR_SUCCESS:
      return make_error_code(io_error);
    default:
      return {static_cast<int>(code), std::system_category()};
  }
}

bool is_exhaustion(std::error_code error) {
  using enum std::errc;
  return error == no_space_on_device || error == file_too_large || error == too_many_files_open ||
         error == not_enough_memory;
}

std::optional<FileStatus> status_of(int file) {
  const DWORD kind = ::GetFileType(handle_of(file));
  if (kind == FILE_TYPE_UNKNOWN) return std::nullopt;
  if (kind != FILE_TYPE_DISK) return FileStatus{.type = kind == FILE_TYPE_PIPE ? FileType::kPipe : FileType::kOther};
  BY_HANDLE_FILE_INFORMATION info{};
  FILE_BASIC_INFO times{};
  if (::GetFileInformationByHandle(handle_of(file), &info) == 0 ||
      ::GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &times, sizeof times) == 0) {
    return std::nullopt;
  }
  return FileStatus{
      .type = (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileType::kFolder : FileType::kRegular,
      .size = uint64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow,
      .identity = {info.dwVolumeSerialNumber, uint64_t{info.nFileIndexHigh} << 32 | info.nFileIndexLow},
      .modified = since_1970(times.LastWriteTime),
      .changed = since_1970(times.ChangeTime)};
}

std::optional<FileStatus> status_of(const std::string& path) {
  const std::wstring whole = system_path(path);
  // Devices and pipes have only their names to tell them apart, and to open a pipe would use it up.
  if (whole.starts_with(LR"(\\.\)") && whole.find(L':') == std::wstring::npos) {
    return FileStatus{.type = whole.starts_with(LR"(\\.\pipe\)") ? FileType::kPipe : FileType::kOther,
                      .identity = {UINT64_MAX, std::hash<std::wstring>()(whole)}};
  }
  const Descriptor file = open_file(whole, FILE_READ_ATTRIBUTES);
  return file ? status_of(file.get()) : std::nullopt;
}

Descriptor open_for_reading(const std::string& path) { return open_file(system_path(path), GENERIC_READ); }

std::string path_to(int file) { return narrow(path_of(file)); }

bool may_read(const std::string& path) { return static_cast<bool>(open_for_reading(path)); }

bool is_write_protected(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  if (!status || status->type != FileType::kRegular) return false;
  const std::wstring whole = system_path(path);
  if ((::GetFileAttributesW(whole.c_str()) & FILE_ATTRIBUTE_READONLY) != 0) return true;
  return !open_file(whole, FILE_WRITE_DATA) && ::GetLastError() == ERROR_ACCESS_DENIED;
}

int64_t read_at(int file, uint64_t offset, std::span<std::byte> bytes) {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  if (::ReadFile(handle_of(file), bytes.data(), part_of(bytes.size()), &count, &place) != 0) return count;
  return ::GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

int64_t write_at(int file, uint64_t offset, std::span<const std::byte> bytes) {
  OVERLAPPED place = place_at(offset);
  DWORD count = 0;
  return ::WriteFile(handle_of(file), bytes.data(), part_of(bytes.size()), &count, &place) != 0 ? int64_t{count} : -1;
}

}  // namespace mxflow::platform
