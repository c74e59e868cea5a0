// Comparing words without regard to case.
#pragma once

#include <algorithm>
#include <string_view>

namespace mxflow::dfp {

// Only ASCII's letters have a case here.
inline bool same_letters(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

}  // namespace mxflow::dfp
