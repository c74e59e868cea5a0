// Reference kernels of the operators that take strings as characters, which need RE2 and utf8proc.
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/string_operand.h"

#if MXFLOW_WITH_UNICODE
#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <mutex>
#endif

namespace mxflow::runtime::reference {
namespace {

#if MXFLOW_WITH_UNICODE

// Every length of text has a kernel of its own. They share the pattern, and the automaton that it builds as it runs.
std::shared_ptr<const RE2> compiled_pattern(const std::string& pattern) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const RE2>> living;
  const std::scoped_lock lock(mutex);
  std::erase_if(living, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<const RE2> known = living[pattern].lock()) return known;
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto made = std::make_shared<const RE2>(pattern, options);
  if (!made->ok()) invalid("the pattern {} is wrong: {}", quote(pattern), printable(made->error()));
  living[pattern] = made;
  return made;
}

// Takes the first character off a string that is not empty.
utf8proc_int32_t take_character(std::string_view& string) {
  utf8proc_int32_t character = 0;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(string.data()), std::ssize(string), &character);
  if (length < 0) invalid("a string is not valid UTF-8");
  string.remove_prefix(length);
  return character;
}

bool has_characters(std::string_view string, int64_t count) {
  for (; count > 0 && !string.empty(); --count) take_character(string);
  return count <= 0;
}

Kernel match_text(const Call& call) {
  return convert_strings<bool>(
      call, [pattern = compiled_pattern(call.op->as<dfp::MatchText>()->pattern)](std::string_view string) {
        return RE2::FullMatch({string.data(), string.size()}, *pattern);
      });
}

// Calls `give(piece)` for each piece of the string.
template <class Give>
void split_string(std::string_view string, const dfp::SplitText& op, const RE2& pattern, const Give& give) {
  constexpr int64_t kWorkOfAMatch = 200;
  int64_t splits = 0;
  const auto offer = [&](size_t start, size_t end) {
    const std::string_view piece = string.substr(start, end - start);
    if (has_characters(piece, op.least_characters)) give(piece);
  };
  size_t gap = 0;
  for (size_t from = 0; from < string.size() && !(op.separates && splits == op.most_splits);) {
    re2::StringPiece match;
    if (!pattern.Match({string.data(), string.size()}, from, string.size(), RE2::UNANCHORED, &match, 1)) break;
    dfp::count_work(kWorkOfAMatch);
    const size_t start = match.data() - string.data();
    from = start + match.size();
    if (!op.separates && splits == op.most_splits) return offer(start, string.size());
    op.separates ? offer(gap, start) : offer(start, from);
    ++splits;
    if (match.empty() && from < string.size()) {
      std::string_view rest = string.substr(from);
      take_character(rest);
      from = string.size() - rest.size();
    }
    gap = from;
  }
  if (op.separates) offer(gap, string.size());
}

Kernel split_text(const Call& call) {
  const dfp::SplitText op = *call.op->as<dfp::SplitText>();
  const StringOperand strings(call);
  return {[=, pattern = compiled_pattern(op.pattern), room = call.output().element_count()](const Buffers& buffers) {
    int64_t count = 0;
    for (int64_t owner = 0; owner < strings.count(); ++owner) {
      const std::string_view string = strings.at(buffers, owner);
      // RE2 would pass over the bytes that are no characters.
      has_characters(string, INT64_MAX);
      split_string(string, op, *pattern, [&](std::string_view piece) {
        if (count == room) invalid("there is no room for more than {} pieces", room);
        buffers.output<int64_t>(0)[count] = strings.span_of(buffers, piece);
        buffers.output<int64_t>(1)[count++] = owner;
      });
    }
    for (const size_t result : {0, 1}) std::fill_n(buffers.output<int64_t>(result) + count, room - count, 0);
    *buffers.output<int64_t>(2) = count;
  }};
}

// utf8proc gives the sharp s a capital, which Unicode's mapping does not.
utf8proc_int32_t to_upper(utf8proc_int32_t character) {
  constexpr utf8proc_int32_t kSharpS = 0xdf;
  return character == kSharpS ? character : utf8proc_toupper(character);
}

Kernel change_case(const Call& call) {
  const auto change = call.op->as<dfp::ChangeCase>()->upper ? to_upper : utf8proc_tolower;
  return {[change, strings = StringOperand(call), room = call.output(1).element_count()](const Buffers& buffers) {
    auto* text = buffers.output<uint8_t>(1);
    int64_t used = 0;
    for (int64_t i = 0; i < strings.count(); ++i) {
      const int64_t start = used;
      for (std::string_view rest = strings.at(buffers, i); !rest.empty();) {
        std::array<utf8proc_uint8_t, 4> bytes{};
        const auto length = utf8proc_encode_char(change(take_character(rest)), bytes.data());
        if (used + length > room) invalid("there is no room for more than {} bytes", room);
        used = std::copy_n(bytes.data(), length, text + used) - text;
      }
      buffers.output<int64_t>()[i] = start * dfp::kSpanStart + used - start;
    }
    std::fill(text + used, text + room, 0);
  }};
}

#else

Kernel left_out(const Call& call) {
  unsupported("{} needs a build of mxflow with MXFLOW_WITH_UNICODE", call.op->name());
}
constexpr KernelFactory match_text = left_out, split_text = left_out, change_case = left_out;

#endif

}  // namespace

std::vector<KernelEntry> character_kernels() {
  return {{"match_text", match_text}, {"split_text", split_text}, {"change_case", change_case}};
}

}  // namespace mxflow::runtime::reference
