// Reading the tokens of the IR's text.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "dfp-format/base/fail.h"

namespace mxflow::ir {

// Each function skips white space and comments first, and throws if the text does not hold what it reads. A copy looks
// ahead without moving the original.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text) {}

  // The next token's first character, or 0 at the end.
  char peek();
  bool at_end() { return peek() == 0 && position_ == text_.size(); }
  // Moves past a keyword or punctuation, if it comes next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void expected(std::string_view what);

  // A name or a number, which is empty if something else comes next.
  std::string_view peek_word();
  std::string_view word(std::string_view what);
  std::string string();
  // A word right after `sigil`, as in "%x" and "?0".
  bool has_tag(char sigil);
  std::string_view tag(char sigil, std::string_view what);

  template <class T>
  T number() {
    return to_number<T>(word("a number"));
  }
  template <class T>
  static T to_number(std::string_view word) {
    T value{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error == std::errc::result_out_of_range) invalid("{} is out of range", quote(word));
    if (error != std::errc() || end != word.data() + word.size()) {
      invalid("expected {}, found {}", std::is_integral_v<T> ? "an integer" : "a number", quote(word));
    }
    return value;
  }

  // Reads items with commas between them, up to and including `close`.
  template <class ReadItem>
  void list(std::string_view close, const ReadItem& read_item) {
    if (accept(close)) return;
    do {
      read_item();
    } while (accept(","));
    expect(close);
  }

  // An error is reported at the token last looked at, or at a mark that `blame` names.
  size_t mark();
  void blame(size_t mark) { token_ = mark; }
  // "line 3, column 14".
  std::string place() const;

 private:
  std::string_view word_at(size_t start) const;

  std::string_view text_;
  size_t position_ = 0;
  size_t token_ = 0;
};

}  // namespace mxflow::ir
