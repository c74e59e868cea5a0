// Reading the names of a model's classes.
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <map>

#include "dfp-format/base/fail.h"
#include "mxflow/task.h"

namespace mxflow {
namespace {

using Labels = std::vector<std::string>;
using llvm::StringRef;

constexpr int64_t kMostClasses = 1 << 20;

// A class that is left out keeps its number as its label.
Labels in_numbers_order(const std::map<int64_t, std::string>& numbered) {
  Labels labels;
  for (const auto& [number, label] : numbered) {
    if (number < 0 || number >= kMostClasses) invalid("a class cannot have the number {}", number);
    while (std::ssize(labels) < number) labels.push_back(std::to_string(labels.size()));
    labels.push_back(StringRef(label).trim().empty() ? std::to_string(number) : label);
  }
  return labels;
}

class LiteralReader {
 public:
  explicit LiteralReader(StringRef text) : rest_(text) {}

  Labels read() {
    const bool has_keys = take("{");
    if (!has_keys) require("[");
    const StringRef end = has_keys ? "}" : "]";
    std::map<int64_t, std::string> numbered;
    while (!take(end)) {
      const int64_t number = has_keys ? read_key() : std::ssize(numbered);
      if (!numbered.emplace(number, read_string()).second) invalid("class {} has two labels", number);
      if (take(",")) continue;
      require(end);
      break;
    }
    if (!rest_.trim().empty()) refuse("nothing more");
    return in_numbers_order(numbered);
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    constexpr size_t kShown = 20;
    invalid("the labels must have {} before {}", expected,
            rest_.empty() ? "their end" : quote(rest_.take_front(kShown).str()));
  }

  bool take(StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  void require(StringRef token) {
    if (!take(token)) refuse(quote(token.str()));
  }

  int64_t read_key() {
    const StringRef mark = take("\"") ? "\"" : take("'") ? "'" : "";
    int64_t number = 0;
    if (rest_.consumeInteger(10, number)) refuse("a class's number");
    require(mark);
    require(":");
    return number;
  }

  uint32_t read_code(size_t digits) {
    uint32_t code = 0;
    if (rest_.size() < digits || rest_.take_front(digits).getAsInteger(16, code)) refuse("a character's number");
    rest_ = rest_.drop_front(digits);
    return code;
  }

  // After the backslash.
  std::string read_escape() {
    const char letter = rest_.front();
    rest_ = rest_.drop_front();
    if (letter == 'n' || letter == 'r' || letter == 't') return " ";
    if (letter != 'x' && letter != 'u' && letter != 'U') return {letter};
    uint32_t code = read_code(letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    // JSON writes a character beyond 16 bits as two halves.
    if (code >> 10 == 0x36 && rest_.consume_front("\\u"))
      code = 0x10000 + ((code & 0x3ff) << 10) + (read_code(4) & 0x3ff);
    std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> bytes{};
    char* end = bytes.data();
    if (!llvm::ConvertCodePointToUTF8(code, end)) refuse("a character that exists");
    return {bytes.data(), end};
  }

  std::string read_string() {
    const StringRef mark = take("\"") ? "\"" : take("'") ? "'" : "";
    if (mark.empty()) refuse("a label in quotes");
    std::string label;
    while (!rest_.consume_front(mark)) {
      if (rest_.size() < 2) refuse("a closing quote");
      const char letter = rest_.front();
      rest_ = rest_.drop_front();
      label += letter == '\\' ? read_escape() : std::string(1, letter);
    }
    return label;
  }

  StringRef rest_;
};

// Nothing unless each line starts with a number, and those rise from 0. A label such as "30 mph" stays whole.
std::optional<Labels> without_numbers(const Labels& lines) {
  std::map<int64_t, std::string> numbered;
  for (StringRef line : lines) {
    int64_t number = 0;
    if (line.consumeInteger(10, number) || (numbered.empty() ? number != 0 : number <= numbered.rbegin()->first)) {
      return std::nullopt;
    }
    const StringRef label = line.ltrim(" \t:,");
    if (label.empty() || label.size() == line.size()) return std::nullopt;
    numbered[number] = label.str();
  }
  return in_numbers_order(numbered);
}

// Unlike a label such as "[unknown]".
bool starts_literal(StringRef text) {
  return !text.empty() && (text[0] == '[' || text[0] == '{') && text.find_first_of("'\"") < text.find_first_of("]}");
}

Labels read_lines(StringRef text) {
  Labels lines;
  while (!text.empty()) {
    const StringRef line = text.take_until([](char letter) { return letter == '\r' || letter == '\n'; });
    if (line.trim().empty())
      invalid("there is an empty line after label {}, which could be a class or not", lines.size());
    if (starts_literal(text.ltrim())) {
      invalid("line {} starts a list or a dictionary, which must have nothing before it", lines.size() + 1);
    }
    lines.push_back(line.trim().str());
    text = text.drop_front(line.size());
    text.consume_front("\r");
    text.consume_front("\n");
  }
  return without_numbers(lines).value_or(lines);
}

}  // namespace

std::vector<std::string> parse_labels(std::string_view text) {
  StringRef all(text.data(), text.size());
  const llvm::UTF8* first = all.bytes_begin();
  if (llvm::isLegalUTF8String(&first, all.bytes_end()) == 0 || all.contains('\0')) {
    invalid("the labels are not UTF-8; save them in that encoding");
  }
  all.consume_front("\xef\xbb\xbf");
  all = all.trim();
  const Labels labels = starts_literal(all) ? LiteralReader(all).read() : read_lines(all);
  if (labels.empty()) invalid("there are no labels");
  return labels;
}

}  // namespace mxflow
