// The kernels on strings, in runtime/devices/reference/text.cpp and characters.cpp.
#include "dfp-format/core/ops/text.h"

#include <gtest/gtest.h>

#include <cmath>

#include "runtime/devices/reference/reference.h"
#include "tests/runtime/reference/kernel_check.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

using Words = std::vector<std::string>;
using Shared = std::vector<dfp::TensorPtr>;

// The text starts with a byte that no string has.
Shared operands_of(const Words& words) {
  dfp::Ints spans;
  std::string text = "\xff";
  for (const std::string& word : words) {
    spans.push_back(std::ssize(text) * dfp::kSpanStart + std::ssize(word));
    text += word;
  }
  return {dfp::share(ints({std::ssize(spans)}, spans)),
          dfp::share(Tensor(TensorView{ElementType::kUint8, dfp::Ints{std::ssize(text)}, text.data()}))};
}

Words words_in(std::span<const int64_t> spans, const Tensor& text) {
  Words words;
  for (const int64_t span : spans) {
    words.emplace_back(reinterpret_cast<const char*>(text.bytes().data()) + span / dfp::kSpanStart,
                       span % dfp::kSpanStart);
  }
  return words;
}

Shared apply_to(const dfp::Op& op, const Words& words, const Shared& more = {}) {
  Shared operands = operands_of(words);
  operands.insert(operands.end(), more.begin(), more.end());
  return runtime::reference::evaluate(op, operands);
}

Shared room_for(int64_t count) { return {dfp::share(ints({1}, {count}))}; }

dfp::Ints integers_from(const dfp::Op& op, const Words& words, const Shared& more = {}) {
  return dfp::to_ints(apply_to(op, words, more)[0]->view());
}

Words pieces_of(const dfp::SplitText& op, const std::string& word) {
  const Shared results = apply_to(op, {word}, room_for(std::ssize(word) + 1));
  return words_in(results[0]->elements<int64_t>().first(results[2]->elements<int64_t>()[0]), *operands_of({word})[1]);
}

TEST(ReferenceText, JoinsAndGuardsItsText) {
  expect_results({{"join_text", "{4294967298,0,1} uint8[3]{7,8,9} {3}", "uint8[3]{8,9,7}"}});
  expect_invalid("join_text", "{4294967298} uint8[3]{7,8,9} {1}", "have 2 bytes, not 1");
  expect_invalid("join_text", "{4294967299} uint8[3]{7,8,9} {3}", "string 0 lies outside its text");
  expect_invalid("hash_text", "{0,-1} uint8[3]{7,8,9}", "string 1 lies outside its text");
}

TEST(ReferenceText, OrdersAndSearchesByUnsignedBytes) {
  EXPECT_EQ(integers_from(dfp::OrderText{}, {"é", "b", "", "ab", "b", "a"}), (dfp::Ints{5, 3, 0, 2, 3, 1}));
  EXPECT_EQ(integers_from(dfp::SearchText{}, {"é", "", "a", "ab", "zz"}, operands_of({"", "ab", "z", "é"})),
            (dfp::Ints{3, 0, -1, 1, -1}));
  EXPECT_EQ(integers_from(dfp::SearchText{}, {"a"}, operands_of({})), dfp::Ints{-1});
}

TEST(ReferenceText, MatchesWholeStrings) {
  EXPECT_EQ(integers_from(dfp::MatchText{"a.|"}, {"aé", "abc", "", "a"}), (dfp::Ints{1, 0, 1, 0}));
  EXPECT_TRUE(fails_with("the pattern '(a' is wrong", [] { apply_to(dfp::MatchText{"(a"}, {"a"}); }));
}

TEST(ReferenceText, Splits) {
  EXPECT_EQ(pieces_of({"a|ab"}, "xabxa"), (Words{"ab", "a"}));
  EXPECT_EQ(pieces_of({.pattern = "[^ ]+", .least_characters = 2}, "é éé a bb"), (Words{"éé", "bb"}));
  EXPECT_EQ(pieces_of({.pattern = "[^ ]+", .most_splits = 1}, " a  b c "), (Words{"a", "b c "}));
  EXPECT_EQ(pieces_of({",", true}, ",a,,"), (Words{"", "a", "", ""}));
  EXPECT_EQ(pieces_of({",", true}, ""), Words{""});
  EXPECT_EQ(pieces_of({",", true, 0, 1}, "a,b,c"), (Words{"a", "b,c"}));
  EXPECT_EQ(pieces_of({"x*", false, 1}, "éxxé"), Words{"xx"});
  EXPECT_EQ(dfp::to_ints(apply_to(dfp::SplitText{"."}, {"ab", "", "c"}, room_for(4))[1]->view()),
            (dfp::Ints{0, 0, 2, 0}));
  EXPECT_TRUE(fails_with("no room", [] { apply_to(dfp::SplitText{"."}, {"abc"}, room_for(2)); }));
  EXPECT_TRUE(fails_with("not valid UTF-8", [] { pieces_of({"a"}, "a\xe9"); }));
}

TEST(ReferenceText, ChangesCase) {
  const auto changed = [](bool upper, const Words& words) {
    const Shared results = apply_to(dfp::ChangeCase{upper}, words, room_for(30));
    return words_in(results[0]->elements<int64_t>(), *results[1]);
  };
  EXPECT_EQ(changed(true, {"Straße", "", "é1ς"}), (Words{"STRAßE", "", "É1Σ"}));
  EXPECT_EQ(changed(false, {"ȺB", "İ"}), (Words{"ⱥb", "i"}));
  EXPECT_TRUE(fails_with("no room", [] { apply_to(dfp::ChangeCase{}, {"Ⱥ"}, room_for(2)); }));
}

TEST(ReferenceText, ReadsAndPrintsNumbers) {
  EXPECT_TRUE(
      near(*apply_to(dfp::ParseText{}, {" 1.5\r\n", "+INF", "-1e3", "NaN"})[0],
           dfp::tensor_from_doubles(ElementType::kFloat64, {4}, std::array<double, 4>{1.5, INFINITY, -1000, NAN})));
  EXPECT_EQ(integers_from(dfp::ParseText{ElementType::kInt64}, {"9007199254740993", "-2.9", "1e3"}),
            (dfp::Ints{9007199254740993, -2, 1000}));
  for (const char* wrong : {"", " ", "1,5", "1.5x", "+-1", "1e99", "nan"}) {
    EXPECT_TRUE(fails_with("is not a number", [&] { apply_to(dfp::ParseText{ElementType::kInt64}, {wrong}); }))
        << wrong;
  }
  const auto printed = [](Tensor x) {
    const Shared results = runtime::reference::evaluate(dfp::PrintText{}, Shared{dfp::share(std::move(x))});
    return words_in(results[0]->elements<int64_t>(), *results[1]);
  };
  EXPECT_EQ(printed(floats({5}, {0.1, -1e-5, 3, NAN, -INFINITY})),
            (Words{"0.1", "-9.9999997e-06", "3", "NaN", "-INF"}));
  EXPECT_EQ(printed(ints({2}, {INT64_MIN, 0})), (Words{"-9223372036854775808", "0"}));
}

// The hash's published test vectors.
TEST(ReferenceText, Hashes) {
  EXPECT_EQ(integers_from(dfp::HashText{0x9747b28c}, {"a", "ab", "abc", "abcd", "Hello, world!"}),
            (dfp::Ints{0x7fa09ea6, 0x74875592, 0xc84a62dd, 0xf0478627, 0x24884cba}));
  EXPECT_EQ(integers_from(dfp::HashText{1}, {""}), dfp::Ints{0x514e28b7});
}

TEST(ReferencePictures, DecodesAFileAndRefusesADamagedOne) {
  const auto file = [](const std::string& bytes) {
    return dfp::share(Tensor(TensorView{ElementType::kUint8, dfp::Ints{std::ssize(bytes)}, bytes.data()}));
  };
  const auto decode = [&](const std::string& bytes, const dfp::Ints& sizes) {
    return runtime::reference::evaluate(parse_op("decode_picture"),
                                        Shared{file(bytes), dfp::share(ints({2}, sizes))})[0];
  };
  const std::string picture = "P6\n2 1\n255\nabcdef";
  EXPECT_EQ(dfp::to_ints(runtime::reference::evaluate(parse_op("measure_picture"), Shared{file(picture)})[0]->view()),
            (dfp::Ints{1, 2}));
  EXPECT_EQ(dfp::to_ints(decode(picture, {1, 2})->view()), (dfp::Ints{'a', 'b', 'c', 'd', 'e', 'f'}));
  EXPECT_TRUE(fails_with("does not have the sizes", [&] { decode(picture, {2, 1}); }));
  for (const std::string& damaged : {picture.substr(0, 14), picture.substr(0, 3), std::string(40, 'x')}) {
    EXPECT_TRUE(fails_with("not a whole JPEG", [&] { decode(damaged, {1, 2}); }));
  }
}

}  // namespace
}  // namespace mxflow::test
