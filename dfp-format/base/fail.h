// Throwing errors with formatted messages, and adding context to them on their way out.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "mxflow/error.h"

namespace mxflow {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(ErrorKind::kInvalid, format, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(ErrorKind::kUnsupported, format, fmt::make_format_args(arguments...));
}

// Runs `body`. An Error from it goes on with "`describe()`: " in front of its message.
template <class Describe, class Body>
decltype(auto) with_context(const Describe& describe, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(describe()) + ": " + error.what());
  }
}

// `text` with control characters escaped, so that a name from a file cannot steer a terminal.
std::string printable(std::string_view text);
// The length of the UTF-8 character that `text` starts with; 0 if it is none, or one that steers a terminal.
size_t printable_length(std::string_view text);
// At most that many bytes of it: its start and its end.
std::string abridged(std::string_view text, size_t most);

// The same in single quotes, for messages.
std::string quote(std::string_view text);

}  // namespace mxflow
