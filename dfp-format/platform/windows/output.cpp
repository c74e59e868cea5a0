// Writing a file that takes another's place in one step.
#include "dfp-format/platform/output.h"

#include "dfp-format/platform/windows/system.h"

#include <aclapi.h>
#include <fmt/core.h>

#include <atomic>

namespace mxflow::platform {
namespace {

// So marked, a file goes with its handle, however the process ends.
bool mark_for_removal(int file, bool is_marked) {
  FILE_DISPOSITION_INFO mark{static_cast<BOOLEAN>(is_marked)};
  return ::SetFileInformationByHandle(handle_of(file), FileDispositionInfo, &mark, sizeof mark) != 0;
}

bool leads_to_stream(const std::string& path, DWORD stream) {
  const std::optional<FileStatus> file = status_of(path);
  const std::optional<FileStatus> other = status_of(HandleToLong(::GetStdHandle(stream)));
  return file && other && other->type == FileType::kRegular && file->identity == other->identity;
}

}  // namespace

Output::~Output() {
  if (!temporary.empty()) ::DeleteFileW(wide(temporary).c_str());
}

std::error_code open_output(const std::string& path, Output& output) {
  // It may be a log, which must be added to and not replaced.
  for (const DWORD stream : {STD_OUTPUT_HANDLE, STD_ERROR_HANDLE}) {
    HANDLE copy = nullptr;
    if (leads_to_stream(path, stream) &&
        ::DuplicateHandle(::GetCurrentProcess(), ::GetStdHandle(stream), ::GetCurrentProcess(), &copy, 0, FALSE,
                          DUPLICATE_SAME_ACCESS) != 0) {
      output.file = Descriptor(HandleToLong(copy));
      return {};
    }
  }
  std::wstring target = system_path(path);
  if (target.empty()) return std::make_error_code(std::errc::no_such_file_or_directory);
  PSECURITY_DESCRIPTOR permissions = nullptr;
  if (const std::optional<FileStatus> status = status_of(path)) {
    if (status->type == FileType::kFolder) return std::make_error_code(std::errc::is_a_directory);
    if (status->type != FileType::kRegular) {
      output.file = open_file(target, GENERIC_WRITE);
      return output.file ? std::error_code() : last_error();
    }
    if (is_write_protected(path)) return std::make_error_code(std::errc::permission_denied);
    const Descriptor old = open_file(target, READ_CONTROL);
    if (!old) return last_error();
    if (std::wstring real = path_of(old.get()); !real.empty()) target = std::move(real);
    ::GetSecurityInfo(handle_of(old.get()), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, nullptr,
                      nullptr, &permissions);
  }
  const LocalMemory held(permissions);
  output.target = narrow(target);
  const std::string folder = output.target.substr(0, output.target.rfind('\\') + 1);
  static std::atomic<unsigned> serial{0};
  while (true) {
    std::string name = fmt::format("{}.mxflow-{}-{}.tmp", folder, ::GetCurrentProcessId(), serial++);
    output.file = open_file(wide(name), GENERIC_WRITE | DELETE, CREATE_NEW, 0, permissions);
    if (output.file) {
      output.temporary = std::move(name);
      mark_for_removal(output.file.get(), true);
      return {};
    }
    if (::GetLastError() != ERROR_FILE_EXISTS) return last_error();
  }
}

int64_t append(int file, std::span<const std::byte> bytes) {
  DWORD count = 0;
  return ::WriteFile(handle_of(file), bytes.data(), part_of(bytes.size()), &count, nullptr) != 0 ? int64_t{count} : -1;
}

// Windows begins within a second by itself.
void start_syncing(int /*file*/) {}

std::error_code take_name(Output& output) {
  const Descriptor file = std::move(output.file);
  if (output.target.empty()) return {};
  // The bytes go first, or a power cut could leave the name on an empty file.
  if (::FlushFileBuffers(handle_of(file.get())) == 0 || !mark_for_removal(file.get(), false) ||
      !move_over(file.get(), wide(output.target))) {
    return last_error();
  }
  output.temporary.clear();
  return ::FlushFileBuffers(handle_of(file.get())) != 0 ? std::error_code() : last_error();
}

// To flush a file puts NTFS's whole journal on the disk, and so the names of the folders around it.
std::error_code sync_folder(const std::string& /*folder*/) { return {}; }

bool is_standard_output(const std::string& path) { return leads_to_stream(path, STD_OUTPUT_HANDLE); }

bool is_standard_error(const std::string& path) { return leads_to_stream(path, STD_ERROR_HANDLE); }

bool is_null_device(const std::string& path) { return ::lstrcmpiW(system_path(path).c_str(), LR"(\\.\nul)") == 0; }

}  // namespace mxflow::platform
