// Reading the tokens of the IR's text.
#include "compiler/ir/scanner.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

namespace mxflow::ir {

char Scanner::peek() {
  while (position_ < text_.size()) {
    if (llvm::isSpace(text_[position_])) {
      ++position_;
    } else if (text_.substr(position_).starts_with("//")) {
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    } else {
      break;
    }
  }
  token_ = position_;
  return position_ < text_.size() ? text_[position_] : '\0';
}

size_t Scanner::mark() {
  peek();
  return position_;
}

bool Scanner::accept(std::string_view token) {
  const bool found = llvm::isAlpha(token[0]) ? peek_word() == token : text_.substr(mark()).starts_with(token);
  if (found) position_ += token.size();
  return found;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) expected(quote(token));
}

void Scanner::expected(std::string_view what) {
  if (at_end()) invalid("expected {}, found the end of the text", what);
  if (!llvm::isASCII(text_[position_])) invalid("expected {}, found a character that is not ASCII", what);
  invalid("expected {}, found {}", what, quote(text_.substr(position_, std::clamp<size_t>(peek_word().size(), 1, 40))));
}

std::string_view Scanner::word_at(size_t start) const {
  const auto belongs = [](char letter) {
    return llvm::isAlnum(letter) || letter == '_' || letter == '.' || letter == '+' || letter == '-';
  };
  const std::string_view rest = text_.substr(start);
  return {rest.begin(), std::find_if_not(rest.begin(), rest.end(), belongs)};
}

std::string_view Scanner::peek_word() { return word_at(mark()); }

std::string_view Scanner::word(std::string_view what) {
  const std::string_view found = peek_word();
  if (found.empty()) expected(what);
  position_ += found.size();
  return found;
}

bool Scanner::has_tag(char sigil) { return peek() == sigil && !word_at(position_ + 1).empty(); }

std::string_view Scanner::tag(char sigil, std::string_view what) {
  if (!has_tag(sigil)) expected(what);
  const std::string_view found = word_at(position_ + 1);
  position_ += 1 + found.size();
  return found;
}

std::string Scanner::string() {
  if (!accept("\"")) expected("a string");
  std::string result;
  while (position_ < text_.size() && text_[position_] != '\n') {
    const char letter = text_[position_++];
    if (letter == '"') return result;
    const std::string_view rest = text_.substr(position_, 3);
    if (letter != '\\') {
      result += letter;
    } else if (rest.starts_with('"') || rest.starts_with('\\')) {
      result += text_[position_++];
    } else if (rest.size() == 3 && rest[0] == 'x' && llvm::isHexDigit(rest[1]) && llvm::isHexDigit(rest[2])) {
      result += static_cast<char>(llvm::hexFromNibbles(rest[1], rest[2]));
      position_ += 3;
    } else {
      blame(position_ - 1);
      invalid(R"(unknown escape: a string may hold \", \\ and \x with two hexadecimal digits)");
    }
  }
  invalid("the string does not end on its line");
}

std::string Scanner::place() const {
  const std::string_view before = text_.substr(0, token_);
  const size_t line_start = before.rfind('\n') + 1;  // 0 on the first line.
  return fmt::format("line {}, column {}", std::count(before.begin(), before.end(), '\n') + 1, token_ - line_start + 1);
}

}  // namespace mxflow::ir
