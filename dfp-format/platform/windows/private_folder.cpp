// A folder that only this user can change, and the files in it. The system and its administrators can change anything.
#include "dfp-format/platform/private_folder.h"

#include "dfp-format/platform/windows/system.h"

#include <aclapi.h>
#include <sddl.h>

#include <array>
#include <filesystem>

#include "dfp-format/platform/process.h"

namespace mxflow::platform {
namespace {

// Null if it is unknown.
PSID own_user() {
  alignas(TOKEN_USER) static std::array<std::byte, sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE> memory;
  static const PSID user = [] {
    HANDLE token = nullptr;
    if (::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token) == 0) return PSID{};
    const Descriptor held(HandleToLong(token));
    DWORD size = 0;
    if (::GetTokenInformation(token, TokenUser, memory.data(), memory.size(), &size) == 0) return PSID{};
    return reinterpret_cast<TOKEN_USER*>(memory.data())->User.Sid;
  }();
  return user;
}

bool is_trusted(PSID who) {
  return who != nullptr && (::EqualSid(who, own_user()) != 0 || ::IsWellKnownSid(who, WinLocalSystemSid) != 0 ||
                            ::IsWellKnownSid(who, WinBuiltinAdministratorsSid) != 0 ||
                            ::IsWellKnownSid(who, WinCreatorOwnerRightsSid) != 0);
}

bool is_private(int file) {
  constexpr DWORD kChanging = FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | DELETE | WRITE_DAC |
                              WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  PSID owner = nullptr;
  PACL list = nullptr;
  PSECURITY_DESCRIPTOR security = nullptr;
  ::GetSecurityInfo(handle_of(file), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                    nullptr, &list, nullptr, &security);
  const LocalMemory held(security);
  // Without a list, as on FAT, everybody may do anything.
  if (own_user() == nullptr || list == nullptr || !is_trusted(owner)) return false;
  for (DWORD index = 0; index < list->AceCount; ++index) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (::GetAce(list, index, reinterpret_cast<void**>(&entry)) == 0) return false;
    if (entry->Header.AceType == ACCESS_DENIED_ACE_TYPE || (entry->Header.AceFlags & INHERIT_ONLY_ACE) != 0) continue;
    if (entry->Header.AceType != ACCESS_ALLOWED_ACE_TYPE) return false;
    if ((entry->Mask & kChanging) != 0 && !is_trusted(&entry->SidStart)) return false;
  }
  return true;
}

// For this user alone, and so for all that is made within. Null on failure.
LocalMemory own_permissions() {
  wchar_t* user = nullptr;
  if (own_user() == nullptr || ::ConvertSidToStringSidW(own_user(), &user) == 0) return nullptr;
  const LocalMemory held(user);
  PSECURITY_DESCRIPTOR security = nullptr;
  const std::wstring text = std::wstring(L"D:P(A;OICI;FA;;;").append(user).append(L")");
  ::ConvertStringSecurityDescriptorToSecurityDescriptorW(text.c_str(), SDDL_REVISION_1, &security, nullptr);
  return LocalMemory(security);
}

void make_folders(const std::wstring& folder, PSECURITY_DESCRIPTOR security) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes, security, FALSE};
  if (::CreateDirectoryW(folder.c_str(), &attributes) != 0 || ::GetLastError() != ERROR_PATH_NOT_FOUND) return;
  const size_t slash = folder.rfind(L'\\');
  if (slash == std::wstring::npos) return;
  make_folders(folder.substr(0, slash), security);
  ::CreateDirectoryW(folder.c_str(), &attributes);
}

// Empty if the folder's own is unknown.
std::wstring path_in(int folder, const std::string& name) {
  const std::wstring path = path_of(folder);
  return path.empty() ? path : path + L'\\' + wide(name);
}

// None if it is a link, or of another type.
Descriptor open_private(const std::wstring& path, DWORD access, FileType type) {
  Descriptor file = open_file(path, access, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_BASIC_INFO info{};
  if (!file || ::GetFileInformationByHandleEx(handle_of(file.get()), FileBasicInfo, &info, sizeof info) == 0) {
    return Descriptor();
  }
  const DWORD kind = info.FileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
  const bool is_fit = kind == (type == FileType::kFolder ? FILE_ATTRIBUTE_DIRECTORY : 0) && is_private(file.get());
  return is_fit ? std::move(file) : Descriptor();
}

// A lock keeps others from reading what it covers, so it lies far beyond the end.
bool lock(int file, DWORD flags) {
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30;
  return ::LockFileEx(handle_of(file), flags | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place) != 0;
}

}  // namespace

std::string user_cache_folder() {
  std::string folder = variable("LOCALAPPDATA");
  return std::filesystem::path(wide(folder)).is_absolute() ? folder : "";
}

Descriptor open_private_folder(const std::string& outer, const char* name) {
  const LocalMemory permissions = own_permissions();
  if (!permissions) return Descriptor();
  make_folders(system_path(outer), permissions.get());
  const Descriptor around = open_file(system_path(outer), GENERIC_READ);
  if (!around || !is_private(around.get())) return Descriptor();
  const std::wstring inner = path_in(around.get(), name);
  make_folders(inner, permissions.get());
  return open_private(inner, GENERIC_READ, FileType::kFolder);
}

std::vector<std::string> names_in(int folder) {
  WIN32_FIND_DATAW entry{};
  HANDLE listing = ::FindFirstFileW(path_in(folder, "*").c_str(), &entry);
  if (listing == INVALID_HANDLE_VALUE) return {};
  const std::unique_ptr<void, decltype(&::FindClose)> held(listing, ::FindClose);
  std::vector<std::string> names;
  do {
    names.push_back(narrow(entry.cFileName));
  } while (::FindNextFileW(listing, &entry) != 0);
  return names;
}

std::optional<FileStatus> status_in(int folder, const std::string& name) {
  const Descriptor file =
      open_file(path_in(folder, name), FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  return file ? status_of(file.get()) : std::nullopt;
}

Descriptor open_in(int folder, const std::string& name) {
  return open_private(path_in(folder, name), GENERIC_READ | FILE_WRITE_ATTRIBUTES, FileType::kRegular);
}

Descriptor create_in(int folder, const std::string& name) {
  Descriptor file = open_file(path_in(folder, name), GENERIC_READ | GENERIC_WRITE, CREATE_NEW);
  if (file) lock(file.get(), LOCKFILE_EXCLUSIVE_LOCK);
  return file;
}

bool is_unlocked(int file) { return lock(file, 0); }

bool replace_in(int folder, const std::string& name, const std::string& new_name) {
  const Descriptor file = open_file(path_in(folder, name), DELETE);
  return file && move_over(file.get(), path_in(folder, new_name));
}

bool rename_in(int folder, const std::string& name, const std::string& new_name) {
  return ::MoveFileExW(path_in(folder, name).c_str(), path_in(folder, new_name).c_str(), 0) != 0;
}

void remove_in(int folder, const std::string& name) { ::DeleteFileW(path_in(folder, name).c_str()); }

void touch(int file) {
  FILETIME now{};
  ::GetSystemTimePreciseAsFileTime(&now);
  ::SetFileTime(handle_of(file), nullptr, nullptr, &now);
}

bool set_modified(int file, int64_t seconds) {
  const int64_t ticks = (seconds + kSecondsSince1601) * kTicksInSecond;
  const FILETIME time{static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32)};
  return ::SetFileTime(handle_of(file), nullptr, nullptr, &time) != 0;
}

std::optional<DiskSpace> space_of(int folder) {
  ULARGE_INTEGER available{};
  ULARGE_INTEGER total{};
  if (::GetDiskFreeSpaceExW(path_in(folder, "").c_str(), &available, &total, nullptr) == 0) return std::nullopt;
  return DiskSpace{total.QuadPart, available.QuadPart};
}

uint64_t largest_file() { return UINT64_MAX; }

}  // namespace mxflow::platform
