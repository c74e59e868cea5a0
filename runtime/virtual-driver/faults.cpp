// Reading the faults that the virtual driver is to have.
#include "runtime/virtual-driver/faults.h"

#include <charconv>
#include <cstdlib>

#include "dfp-format/base/fail.h"

namespace mxflow::virtual_driver {

Faults Faults::from_environment() {
  const char* variable = std::getenv("MXFLOW_SIM_FAULT");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return {};
  if (text == "busy") return {.is_busy = true};
  const std::string_view kind = text.substr(0, text.find(':'));
  int64_t number = 0;
  bool is_valid = kind == text;
  if (!is_valid) {
    const auto [end, error] = std::from_chars(&text[kind.size()] + 1, text.data() + text.size(), number);
    is_valid = error == std::errc() && end == text.data() + text.size() && number >= 0;
  }
  if (is_valid && kind == "timeout") return {.stalls_after = number};
  if (is_valid && kind == "lost") return {.is_lost_after = number};
  if (is_valid && kind == "chips" && kind != text && number <= UINT8_MAX) return {.chips = static_cast<int>(number)};
  invalid("MXFLOW_SIM_FAULT is {}, and not busy, timeout, timeout:N, lost, lost:N or chips:N", quote(text));
}

}  // namespace mxflow::virtual_driver
