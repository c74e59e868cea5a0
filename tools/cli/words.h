// Reading lists and numbers from text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mxflow::tools {

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

// The parts between any of `separators`, without the white space around them. An empty text has none.
std::vector<std::string> split(std::string_view text, std::string_view separators = ",");

// Absent unless all of `text` is a decimal integer, or a finite number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

// A number of chips that a driver can chain. Throws UsageError for any other.
int parse_chips(std::string_view text);
std::string chip_choices();

}  // namespace mxflow::tools
