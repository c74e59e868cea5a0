// Reading lists and numbers from text.
#include "tools/cli/words.h"

#include <charconv>
#include <cmath>
#include <memory>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"

namespace mxflow::tools {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number number{};
  const char* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, number);
  if (error != std::errc() || end != last) return std::nullopt;
  return number;
}

}  // namespace

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string& part = parts.emplace_back(text.substr(start, end - start));
    part.erase(part.find_last_not_of(kWhiteSpace) + 1);
    part.erase(0, part.find_first_not_of(kWhiteSpace));
    start = end + 1;
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }

std::optional<double> parse_number(std::string_view text) {
  const std::optional<double> number = parse_whole<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

int parse_chips(std::string_view text) {
  for (const mxa::Chain& chain : mxa::kChains) {
    if (parse_integer(text) == chain.chips) return chain.chips;
  }
  throw UsageError(quote(text) + " is not " + chip_choices());
}

std::string chip_choices() {
  std::vector<std::string> counts;
  for (size_t index = 0; index + 1 < mxa::kChains.size(); ++index)
    counts.push_back(std::to_string(mxa::kChains[index].chips));
  return fmt::format("{} or {}", join(counts), mxa::kChains.back().chips);
}

}  // namespace mxflow::tools
