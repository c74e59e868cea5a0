// The process's environment, randomness, forks and terminal.
#include "dfp-format/platform/process.h"

#include "dfp-format/platform/windows/system.h"

#include <bcrypt.h>
#include <fcntl.h>
#include <io.h>

#include <cstdlib>

namespace mxflow::platform {
namespace {

HANDLE handle_of_stream(std::FILE* stream) { return reinterpret_cast<HANDLE>(::_get_osfhandle(::_fileno(stream))); }

}  // namespace

std::string variable(const char* name) {
  const std::wstring key = wide(name);
  return narrow(
      text_from([&](wchar_t* text, DWORD size) { return ::GetEnvironmentVariableW(key.c_str(), text, size); }));
}

// A program that is given more rights gets a new environment too.
std::string trusted_variable(const char* name) { return variable(name); }

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  const NTSTATUS status = ::BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(bytes.data()), static_cast<ULONG>(count),
                                            BCRYPT_USE_SYSTEM_PREFERRED_RNG);
  return status == 0 ? bytes : "";
}

// Windows has no forks.
void call_around_forks(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

void prepare_standard_streams() {
  for (std::FILE* stream : {stdout, stderr}) {
    ::_setmode(::_fileno(stream), _O_BINARY);
    if (DWORD mode = 0; ::GetConsoleMode(handle_of_stream(stream), &mode) != 0) {
      ::SetConsoleMode(handle_of_stream(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
  }
  // The console outlives the program.
  static const UINT before = ::GetConsoleOutputCP();
  if (::SetConsoleOutputCP(CP_UTF8) != 0) std::atexit([] { ::SetConsoleOutputCP(before); });
}

// _isatty would also say so of NUL, and of a console that prints escape sequences as they are.
bool is_terminal(std::FILE* stream) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of_stream(stream), &mode) != 0 && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

int terminal_columns() {
  CONSOLE_SCREEN_BUFFER_INFO info{};
  if (::GetConsoleScreenBufferInfo(handle_of_stream(stderr), &info) == 0) return 0;
  return info.srWindow.Right - info.srWindow.Left + 1;
}

}  // namespace mxflow::platform
