// Two mends of MinGW's libstdc++. The linker takes these in place of the library's own.
#include <locale>
#include <mutex>

#include "dfp-format/platform/windows/system.h"

namespace std {

// RE2 and Protocol Buffers use std::call_once. The library has its variables in GCC's emulation of thread-local
// storage, where Clang's code does not find them.
__thread void* __once_callable;
__thread void (*__once_call)();

extern "C" void __once_proxy() { __once_call(); }

#if _GLIBCXX_RELEASE < 13
// A std::filesystem::path gives its text as UTF-8, but reads it with this, which would take each byte for a character.
codecvt_base::result codecvt<wchar_t, char, mbstate_t>::do_in(mbstate_t& /*state*/, const char* from,
                                                              const char* from_end, const char*& from_next, wchar_t* to,
                                                              wchar_t* to_end, wchar_t*& to_next) const {
  const int count =
      ::MultiByteToWideChar(CP_UTF8, 0, from, static_cast<int>(from_end - from), to, static_cast<int>(to_end - to));
  if (count == 0 && from != from_end) return error;
  from_next = from_end;
  to_next = to + count;
  return ok;
}
#endif

}  // namespace std
