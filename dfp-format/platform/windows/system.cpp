// What the files of this folder share.
#include "dfp-format/platform/windows/system.h"

#include <algorithm>
#include <span>
#include <vector>

namespace mxflow::platform {

std::wstring wide(std::string_view text) {
  std::wstring result(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  result.resize(::MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), size, result.data(), size));
  return result;
}

std::string narrow(std::wstring_view text) {
  constexpr int kMostBytesOfUnit = 3;
  std::string result(text.size() * kMostBytesOfUnit, '\0');
  result.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), result.data(),
                                      static_cast<int>(result.size()), nullptr, nullptr));
  return result;
}

std::wstring system_path(const std::string& path) {
  const std::wstring given = wide(path);
  const std::wstring whole =
      text_from([&](wchar_t* text, DWORD size) { return ::GetFullPathNameW(given.c_str(), size, text, nullptr); });
  if (whole.empty() || whole.starts_with(LR"(\\?\)") || whole.starts_with(LR"(\\.\)")) return whole;
  return whole.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + whole.substr(1) : LR"(\\?\)" + whole;
}

Descriptor open_file(const std::wstring& path, DWORD access, DWORD creation, DWORD flags,
                     PSECURITY_DESCRIPTOR security) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes, security, FALSE};
  return Descriptor(
      HandleToLong(::CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                 &attributes, creation, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr)));
}

std::wstring path_of(int file) {
  return text_from(
      [&](wchar_t* text, DWORD size) { return ::GetFinalPathNameByHandleW(handle_of(file), text, size, 0); });
}

bool move_over(int file, const std::wstring& path) {
  // FileRenameInfoEx, to replace a file even while it is open. MinGW's headers lack the names.
  constexpr auto kRenameWithFlags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceAsPosixDoes = 3;
  struct Rename {
    DWORD flags;
    HANDLE folder;
    DWORD name_bytes;
    wchar_t name[1];
  };
  const auto name_bytes = static_cast<DWORD>(path.size() * sizeof(wchar_t));
  std::vector<std::byte> memory(sizeof(Rename) + name_bytes);
  auto* request = new (memory.data()) Rename{kReplaceAsPosixDoes, nullptr, name_bytes};
  std::ranges::copy(std::as_bytes(std::span(path)), memory.data() + offsetof(Rename, name));
  const auto rename = [&](FILE_INFO_BY_HANDLE_CLASS kind) {
    return ::SetFileInformationByHandle(handle_of(file), kind, request, static_cast<DWORD>(memory.size())) != 0;
  };
  if (rename(kRenameWithFlags)) return true;
  // FAT and file servers have only the older call, where the first byte says whether to replace.
  request->flags = TRUE;
  return rename(FileRenameInfo);
}

}  // namespace mxflow::platform
