// Reference kernels of the operators that take strings as bytes.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"
#include "runtime/devices/reference/string_operand.h"

namespace mxflow::runtime::reference {
namespace {

Kernel join_text(const Call& call) {
  return {[strings = StringOperand(call), size = call.output().element_count()](const Buffers& buffers) {
    int64_t used = 0;
    for (int64_t i = 0; i < strings.count(); ++i) {
      const std::string_view string = strings.at(buffers, i);
      if (used + std::ssize(string) <= size) std::ranges::copy(string, buffers.output<char>() + used);
      used += std::ssize(string);
    }
    if (used != size) invalid("the strings have {} bytes, not {}", used, size);
  }};
}

Kernel order_text(const Call& call) {
  const StringOperand strings(call);
  Kernel kernel;
  const ScratchArray<int64_t> order_array(kernel, strings.count());
  kernel.run = [=](const Buffers& buffers) {
    const auto string = [&](int64_t index) { return strings.at(buffers, index); };
    const std::span order(order_array.in(buffers), strings.count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, string);
    auto* ranks = buffers.output<int64_t>();
    for (int64_t i = 0; i < strings.count(); ++i) {
      ranks[order[i]] = i > 0 && string(order[i - 1]) == string(order[i]) ? ranks[order[i - 1]] : i;
    }
  };
  return kernel;
}

Kernel search_text(const Call& call) {
  return {[strings = StringOperand(call), keys = StringOperand(call, 2)](const Buffers& buffers) {
    for (int64_t i = 0; i < strings.count(); ++i) {
      const std::string_view string = strings.at(buffers, i);
      const std::span spans(buffers.input<int64_t>(2), keys.count());
      const auto key = [&](const int64_t& span) { return keys.at(buffers, &span - spans.data()); };
      const auto found = std::ranges::lower_bound(spans, string, {}, key);
      buffers.output<int64_t>()[i] = found != spans.end() && key(*found) == string ? found - spans.begin() : -1;
    }
  }};
}

template <class T>
std::optional<T> spelt_number(std::string_view digits) {
  T value{};
  const char* end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(std::to_address(digits.begin()), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

template <class T>
T parse_number(std::string_view string) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::string_view digits = string.substr(0, string.find_last_not_of(kSpaces) + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(kSpaces), digits.size()));
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  if (const std::optional<T> exact = spelt_number<T>(digits)) return *exact;
  if constexpr (std::is_integral_v<T>) {
    if (const std::optional<int64_t> negative = spelt_number<int64_t>(digits)) return *negative;
    const std::optional<double> real = spelt_number<double>(digits);
    if (real && std::abs(*real) < 0x1p63) return static_cast<int64_t>(*real);
  }
  constexpr size_t kLongestShown = 60;
  invalid("the string {} is not a number that fits", quote(abridged(string, kLongestShown)));
}

Kernel parse_text(const Call& call) {
  return visit_compute_type(call.output().element,
                            [&]<class T>(std::type_identity<T>) { return convert_strings<T>(call, parse_number<T>); });
}

// Returns the end of what it wrote.
template <class T>
char* print_number(T value, char* text) {
  if constexpr (std::is_integral_v<T>) {
    return fmt::format_to(text, "{}", value);
  } else {
    if (std::isfinite(value)) return fmt::format_to(text, "{:.8g}", value);
    return fmt::format_to(text, "{}", std::isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF");
  }
}

Kernel print_text(const Call& call) {
  const int64_t count = call.input(0).element_count();
  return visit_compute_type(call.input(0).element, [&]<class T>(std::type_identity<T>) -> Kernel {
    return {[count, access = Access<T>(call.input(0).element)](const Buffers& buffers) {
      std::fill_n(buffers.output<char>(1), count * dfp::PrintText::kWidth, 0);
      for (int64_t i = 0; i < count; ++i) {
        T value{};
        access.load(buffers.inputs[0], i, 1, &value);
        const int64_t start = i * dfp::PrintText::kWidth;
        char* text = buffers.output<char>(1) + start;
        buffers.output<int64_t>()[i] = start * dfp::kSpanStart + (print_number(value, text) - text);
      }
    }};
  });
}

// The constants are those that define Appleby's hash.
uint32_t murmur3(std::string_view bytes, uint32_t hash) {
  for (size_t done = 0; done < bytes.size(); done += sizeof hash) {
    const size_t count = std::min(sizeof hash, bytes.size() - done);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + done, count);
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (count == sizeof hash) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= bytes.size();
  hash = (hash ^ hash >> 16) * 0x85ebca6bU;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
  return hash ^ hash >> 16;
}

Kernel hash_text(const Call& call) {
  const auto seed = static_cast<uint32_t>(call.op->as<dfp::HashText>()->seed);
  return convert_strings<uint32_t>(call, [seed](std::string_view string) { return murmur3(string, seed); });
}

}  // namespace

std::vector<KernelEntry> text_kernels() {
  return {{"join_text", join_text},   {"order_text", order_text}, {"search_text", search_text},
          {"parse_text", parse_text}, {"print_text", print_text}, {"hash_text", hash_text}};
}

}  // namespace mxflow::runtime::reference
