// Operators on strings.
//
// A tensor of strings is two operands, written `strings` below: int64 spans of that tensor's shape, and a text, which
// is a uint8 list. A span is 2^32 times where its string starts in the text, plus its length in bytes. One that leaves
// the text is an error. Spans may overlap and repeat, so moving strings is only moving their spans.
//
// Strings are ordered by their bytes. Characters are UTF-8, and patterns have RE2's syntax.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

inline constexpr int64_t kSpanStart = int64_t{1} << 32;  // What one byte of its start adds to a span.
inline constexpr int64_t kLongestText = INT32_MAX;

// (strings, size) -> uint8[size]: all strings, one after another. The size must be the sum of their lengths.
struct JoinText {
  static constexpr Signature kSignature{.name = "join_text", .required = 3, .most = 3, .shape_operands = 0b100};
  Types infer(const Operands& operands) const;
};

// (strings) -> int64: for each, how many of the strings come before it in their order. Equal ones get equal numbers.
struct OrderText {
  static constexpr Signature kSignature{.name = "order_text", .required = 2, .most = 2};
  Types infer(const Operands& operands) const;
};

// (strings, keys): as Search, where the keys are strings too.
struct SearchText {
  static constexpr Signature kSignature{.name = "search_text", .required = 4, .most = 4};
  Types infer(const Operands& operands) const;
};

// (strings) -> bool: whether the whole of each matches the pattern.
struct MatchText {
  static constexpr Signature kSignature{.name = "match_text", .required = 2, .most = 2};
  std::string pattern;

  void fields(Fields& field) { field("pattern", pattern); }
  Types infer(const Operands& operands) const;
};

// (strings, room) -> (pieces int64[room], owners int64[room], count int64[1]). Cuts each string at the pattern's
// leftmost longest matches. The first `count` pieces are spans of the same text, and their owners are the indices of
// the strings that they came from; the others are 0. The strings' number plus their lengths is always room enough.
struct SplitText {
  static constexpr Signature kSignature{.name = "split_text", .required = 3, .most = 3, .shape_operands = 0b100};
  std::string pattern;
  bool separates = false;        // The pieces are what lies around the matches, and not the matches.
  int64_t least_characters = 0;  // A shorter piece is left out.
  int64_t most_splits = -1;      // Unless it is negative, the piece after so many runs on to the string's end.

  void fields(Fields& field) {
    field("pattern", pattern);
    field("separates", separates);
    field("least_characters", least_characters);
    field("most_splits", most_splits);
  }
  Types infer(const Operands& operands) const;
};

// (strings, room) -> strings, with a text of `room` bytes. Each character becomes one character, by Unicode's simple
// mapping. Twice the sum of the lengths is always room enough.
struct ChangeCase {
  static constexpr Signature kSignature{.name = "change_case", .required = 3, .most = 3, .shape_operands = 0b100};
  bool upper = false;

  void fields(Fields& field) { field("upper", upper); }
  Types infer(const Operands& operands) const;
};

// (strings) -> float64, int64 or uint64: the decimal number that each spells, between any spaces. Otherwise it is an
// error. An integer is cut toward zero, and a negative uint64 wraps around.
struct ParseText {
  static constexpr Signature kSignature{.name = "parse_text", .required = 2, .most = 2};
  ElementType to = ElementType::kFloat64;

  void fields(Fields& field) { field("to", to); }
  Types infer(const Operands& operands) const;
};

// (x) -> strings: the numbers in decimal. Floats have 8 digits, as from "%.8g", or are "NaN", "INF" or "-INF".
struct PrintText {
  static constexpr Signature kSignature{.name = "print_text"};
  static constexpr int64_t kWidth = 20;  // The bytes of text for each element.
  Types infer(const Operands& operands) const;
};

// (strings) -> uint32: MurmurHash3's 32-bit hash of each.
struct HashText {
  static constexpr Signature kSignature{.name = "hash_text", .required = 2, .most = 2};
  int64_t seed = 0;  // Its low 32 bits count.

  void fields(Fields& field) { field("seed", seed); }
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
