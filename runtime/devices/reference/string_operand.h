// Reading an operand of strings.
#pragma once

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/text.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

// The spans at operand `first`, and the text after them.
class StringOperand {
 public:
  explicit StringOperand(const Call& call, size_t first = 0)
      : first_(first), count_(call.input(first).element_count()), text_size_(call.input(first + 1).element_count()) {}

  int64_t count() const { return count_; }

  // Throws if its span leaves the text.
  std::string_view at(const Buffers& buffers, int64_t index) const {
    const int64_t span = buffers.input<int64_t>(first_)[index];
    const int64_t start = span / dfp::kSpanStart;
    const int64_t length = span % dfp::kSpanStart;
    if (span < 0 || start + length > text_size_) invalid("string {} lies outside its text", index);
    dfp::count_work(length + 1);
    return {buffers.input<char>(first_ + 1) + start, static_cast<size_t>(length)};
  }

  // Of a part of what `at` gave.
  int64_t span_of(const Buffers& buffers, std::string_view part) const {
    return (part.data() - buffers.input<char>(first_ + 1)) * dfp::kSpanStart + std::ssize(part);
  }

 private:
  size_t first_;
  int64_t count_;
  int64_t text_size_;
};

// The kernel whose result has `convert(string)`, a `T`, for each string.
template <class T, class Convert>
Kernel convert_strings(const Call& call, const Convert& convert) {
  return {[strings = StringOperand(call), convert](const Buffers& buffers) {
    for (int64_t i = 0; i < strings.count(); ++i) buffers.output<T>()[i] = convert(strings.at(buffers, i));
  }};
}

}  // namespace mxflow::runtime::reference
