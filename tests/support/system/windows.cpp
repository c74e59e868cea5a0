// What only tests need of Windows.
#include <windows.h>

#include <aclapi.h>
#include <sddl.h>
#include <tlhelp32.h>

#include <cstdlib>

#include "tests/support/system/system.h"

namespace mxflow::test {

namespace fs = std::filesystem;

fs::path program_folder() {
  std::wstring path(1 << 15, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), path.size()));
  return fs::path(path).parent_path();
}

void set_variable(const std::string& name, const char* value) {
  _wputenv(path_from(name + "=" + (value != nullptr ? value : "")).c_str());
}

// Its name lies outside every code page.
std::string make_temporary_folder() {
  for (int serial = 0;; ++serial) {
    const std::string name = "mxflow-тест-試験-" + std::to_string(GetCurrentProcessId()) + "-" + std::to_string(serial);
    if (const fs::path path = fs::temp_directory_path() / path_from(name); fs::create_directory(path))
      return path.string();
  }
}

void let_others_write(const std::string& path) {
  PSECURITY_DESCRIPTOR security = nullptr;
  ConvertStringSecurityDescriptorToSecurityDescriptorW(L"D:P(A;;FA;;;WD)", SDDL_REVISION_1, &security, nullptr);
  SetFileSecurityW(path_from(path).c_str(), DACL_SECURITY_INFORMATION, security);
  LocalFree(security);
}

size_t page_size() { return 4096; }

void forbid_page(std::byte* page) {
  DWORD before = 0;
  VirtualProtect(page, page_size(), PAGE_NOACCESS, &before);
}

int thread_count() {
  HANDLE threads = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 entry{sizeof entry};
  int count = 0;
  for (BOOL found = Thread32First(threads, &entry); found; found = Thread32Next(threads, &entry)) {
    count += entry.th32OwnerProcessID == GetCurrentProcessId();
  }
  CloseHandle(threads);
  return count;
}

}  // namespace mxflow::test
