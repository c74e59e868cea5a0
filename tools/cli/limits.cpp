// The flags --max-memory and --timeout.
#include "tools/cli/limits.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

constexpr double kLargest = 0x1p60;

// Such as "4G", "1.5 GiB" or "512mb". The units count in 1,024s.
uint64_t parse_size(const std::string& text) {
  std::string word;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) word.push_back(static_cast<char>(std::tolower(letter)));
  }
  for (const char last : {'b', 'i'}) {
    if (word.ends_with(last)) word.pop_back();
  }
  const size_t unit = word.empty() ? std::string::npos : std::string_view("kmgt").find(word.back());
  if (unit != std::string::npos) word.pop_back();
  const double bytes = std::ldexp(parse_number(word).value_or(0), 10 * static_cast<int>(unit + 1));
  if (bytes < 1) throw UsageError(quote(text) + " is not a size, such as 512M or 4G");
  return static_cast<uint64_t>(std::min(bytes, kLargest));
}

int64_t parse_milliseconds(std::string_view text) {
  const double seconds = parse_number(text.ends_with('s') ? text.substr(0, text.size() - 1) : text).value_or(0);
  if (seconds <= 0) throw UsageError(quote(text) + " is not a number of seconds above 0");
  return static_cast<int64_t>(std::min(std::ceil(seconds * 1000), kLargest));
}

}  // namespace

void declare_limits(CommandLine& line, const std::string& timed, Limits& limits) {
  line.option("--max-memory", "SIZE", "Fail if tensors need more, such as 512M or 4G (default: the machine's memory)",
              [&](const std::string& value) { limits.max_memory = parse_size(value); });
  line.option("--timeout", "SECONDS", fmt::format("Fail if {} takes longer (default: never)", timed),
              [&](const std::string& value) { limits.timeout_ms = parse_milliseconds(value); });
}

}  // namespace mxflow::tools
