// Windows' own interface, and what the files of this folder share.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "dfp-format/platform/descriptor.h"

namespace mxflow::platform {

// From UTF-8, whatever the process's code page. Empty if it is not valid.
std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// Absolute, and marked so that it may exceed 260 characters.
std::wstring system_path(const std::string& path);

// From one of the many calls that return a text's length, or the size that they need for it. Empty on failure.
template <class Call>
std::wstring text_from(const Call& call) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const size_t length = call(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
    text.resize(2 * length);
  }
}

// Files' times count ticks from 1601, which lies this long before 1970.
inline constexpr int64_t kTicksInSecond = 10'000'000;
inline constexpr int64_t kSecondsSince1601 = 11'644'473'600;

inline HANDLE handle_of(int file) { return LongToHandle(file); }
// As much as one read or write can move.
inline DWORD part_of(size_t bytes) { return static_cast<DWORD>(std::min<size_t>(bytes, 1U << 30)); }
// It opens folders too, and keeps nobody else from the file.
Descriptor open_file(const std::wstring& path, DWORD access, DWORD creation = OPEN_EXISTING, DWORD flags = 0,
                     PSECURITY_DESCRIPTOR security = nullptr);
// With links followed. Empty on failure.
std::wstring path_of(int file);
// In one step. The file must be open for DELETE.
bool move_over(int file, const std::wstring& path);

struct FreeLocal {
  void operator()(void* memory) const { ::LocalFree(memory); }
};
using LocalMemory = std::unique_ptr<void, FreeLocal>;

}  // namespace mxflow::platform
