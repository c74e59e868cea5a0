// Throwing errors with formatted messages.
#include "dfp-format/base/fail.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace mxflow {
namespace {

// A file may hold a name or a list of any length.
constexpr size_t kLongestMessage = 16 << 10;

}  // namespace

size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= 0x20 && first != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = first & 0x7f >> length;
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // The least codes leave out longer spellings than needed, and the second set of control characters.
  const uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  const bool turns_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return code >= least && code <= 0x10ffff && !is_surrogate && !turns_text ? length : 0;
}

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, abridged(fmt::vformat(format, arguments), kLongestMessage));
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string abridged(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  const size_t half = (most - 3) / 2;
  return fmt::format("{}...{}", text.substr(0, half), text.substr(text.size() - half));
}

std::string quote(std::string_view text) { return "'" + printable(text) + "'"; }

}  // namespace mxflow
