// Elements, tensors, types, attributes and messages.
#include <bit>
#include <cmath>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/pool.h"
#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

using dfp::Bfloat16;
using dfp::Float16;
using dfp::Ints;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class Half>
double decode(unsigned bits) {
  return static_cast<double>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
}

// Every value converts back to its bits, and every gap between two values rounds at its middle, to the even side.
template <class Half>
void check_every_value(unsigned infinity) {
  for (unsigned bits = 0; bits < infinity; ++bits) {
    const double value = decode<Half>(bits);
    ASSERT_EQ(Half(value).bits, bits);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
    ASSERT_EQ(decode<Half>(bits | 0x8000), -value);
    const double gap = bits + 1 < infinity ? decode<Half>(bits + 1) - value : value - decode<Half>(bits - 1);
    const double middle = value + gap / 2;
    ASSERT_EQ(Half(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Half(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(middle, kInfinity)).bits, bits + 1);
  }
  EXPECT_EQ(decode<Half>(infinity), kInfinity);
  EXPECT_EQ(Half(-kInfinity).bits, infinity | 0x8000);
  EXPECT_EQ(Half(std::numeric_limits<double>::max()).bits, infinity);
  EXPECT_EQ(Half(std::numeric_limits<double>::denorm_min()).bits, 0);
  for (unsigned bits = infinity + 1; bits < 0x8000; ++bits) ASSERT_TRUE(std::isnan(decode<Half>(bits)));
  EXPECT_TRUE(std::isnan(static_cast<double>(Half(std::nan("")))));
}

TEST(Elements, Float16) {
  check_every_value<Float16>(0x7c00);
  EXPECT_EQ(decode<Float16>(0x3c00), 1);
  EXPECT_EQ(decode<Float16>(0x3555), 0.333251953125);
  EXPECT_EQ(decode<Float16>(0x7bff), 65504);
  EXPECT_EQ(decode<Float16>(0x0400), 0x1p-14);
  EXPECT_EQ(decode<Float16>(0x0001), 0x1p-24);
}

TEST(Elements, Bfloat16IsTheTopOfAFloat) {
  check_every_value<Bfloat16>(0x7f80);
  for (unsigned bits = 0; bits <= 0x7f80; ++bits) ASSERT_EQ(decode<Bfloat16>(bits), std::bit_cast<float>(bits << 16));
}

TEST(Elements, ConvertWithSaturationAndOneRounding) {
  using dfp::convert_element;
  EXPECT_EQ(convert_element<int32_t>(-2.9), -2);
  EXPECT_EQ(convert_element<int32_t>(std::nan("")), 0);
  EXPECT_EQ(convert_element<uint8_t>(-1.0), 0);
  EXPECT_EQ(convert_element<int64_t>(0x1p63), INT64_MAX);
  EXPECT_EQ(convert_element<uint64_t>(0x1p64), UINT64_MAX);
  EXPECT_EQ(convert_element<int8_t>(int64_t{200}), -56);
  constexpr int64_t kTie = (int64_t{1} << 60) + (int64_t{1} << 52);
  EXPECT_EQ(static_cast<double>(convert_element<Bfloat16>(kTie)), 0x1p60);
  EXPECT_EQ(static_cast<double>(convert_element<Bfloat16>(kTie + 1)), 0x1p60 + 0x1p53);
  EXPECT_EQ(static_cast<double>(convert_element<Bfloat16>(-kTie - 1)), -0x1p60 - 0x1p53);
  EXPECT_EQ(static_cast<double>(convert_element<Bfloat16>(-kTie + 1)), -0x1p60);
  EXPECT_EQ(static_cast<double>(convert_element<Bfloat16>(UINT64_MAX)), 0x1p64);
}

TEST(Elements, HaveNamesNumbersAndSizes) {
  int count = 0;
  for (int number = -1; number < 300; ++number) {
    const std::optional<ElementType> type = dfp::element_type_numbered(number);
    if (!type) continue;
    ++count;
    EXPECT_EQ(dfp::element_type_named(name_of(*type)), type);
    dfp::visit_type(*type, [&]<class T>(std::type_identity<T>) {
      EXPECT_EQ(dfp::size_of(*type), sizeof(T));
      EXPECT_EQ(dfp::is_float(*type), !std::is_integral_v<T>);
    });
    EXPECT_EQ(dfp::is_integer(*type), name_of(*type).find("int") != std::string_view::npos);
  }
  EXPECT_EQ(count, 13);
  EXPECT_FALSE(dfp::element_type_named("float"));
  EXPECT_TRUE(fails_with("element type 8 does not exist", [] { name_of(std::bit_cast<ElementType>(uint8_t{8})); }));
  EXPECT_TRUE(fails_with("expected integers, found float32", [] { dfp::to_ints(floats({1}, {1}).view()); }));
  EXPECT_TRUE(fails_with("1 values were given for a tensor of 2 elements", [] { floats({2}, {1}); }));
}

TEST(Tensor, OwnsAlignedElements) {
  EXPECT_EQ(Tensor().shape(), Ints{0});
  EXPECT_EQ(Tensor().element_count(), 0);
  EXPECT_EQ(Tensor(ElementType::kInt8, Ints{}).element_count(), 1);
  for (const int64_t size : {0, 3, 1 << 20}) {
    const Tensor tensor(ElementType::kInt16, Ints{2, size});
    EXPECT_EQ(tensor.bytes().size(), 4 * size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.view().data) % 64, 0);
  }
  Tensor original = ints({2}, {7, 8});
  const Tensor copy(original.view());
  original.elements<int64_t>()[0] = 0;
  EXPECT_EQ(dfp::to_ints(copy.view()), (Ints{7, 8}));
}

TEST(Tensor, KeepsItsMemoryWhenItCan) {
  Tensor tensor = ints({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const void* memory = tensor.view().data;
  tensor.resize(ElementType::kInt64, std::span(tensor.shape()).subspan(1));
  EXPECT_EQ(tensor.shape(), (Ints{2, 3}));
  tensor.resize(ElementType::kInt8, Ints{1});
  tensor.resize(ElementType::kInt64, Ints{3, 1, 1, 2});
  EXPECT_EQ(tensor.view().data, memory);
  EXPECT_EQ(dfp::to_ints(tensor.view()), (Ints{1, 2, 3, 4, 5, 6}));
  tensor.resize(ElementType::kInt64, Ints{1000});
  EXPECT_EQ(tensor.bytes().size(), 8000);
}

TEST(Tensor, RefusesImpossibleShapesAndStaysAsItWas) {
  Tensor tensor = ints({1}, {7});
  EXPECT_TRUE(fails_with("has a negative size", [&] { tensor.resize(ElementType::kInt8, Ints{2, -1}); }));
  EXPECT_TRUE(fails_with("is too large", [&] { tensor.resize(ElementType::kInt8, Ints{INT64_MAX, 2}); }));
  EXPECT_TRUE(fails_with("is too large", [&] { tensor.resize(ElementType::kInt8, Ints{0, 1 << 30, 1 << 30}); }));
  EXPECT_TRUE(near(tensor, ints({1}, {7})));
}

TEST(TensorType, ComparesAndMerges) {
  EXPECT_TRUE(compatible(parse_type("[?0,2,?]"), parse_type("[?1,?,3]")));
  EXPECT_TRUE(compatible(parse_type("[*]"), parse_type("[]")));
  EXPECT_FALSE(compatible(parse_type("[2]"), parse_type("[3]")));
  EXPECT_FALSE(compatible(parse_type("[?]"), parse_type("[?,?]")));
  EXPECT_FALSE(compatible(parse_type("[*]"), parse_type("int8[*]")));
  EXPECT_EQ(to_string(merge(parse_type("[?0,2,?,?0,?]"), parse_type("[5,?1,?1,?,?]"))), "float32[5,2,?1,?0,?]");
  EXPECT_EQ(to_string(merge(parse_type("[*]"), parse_type("[2]"))), "float32[2]");
  EXPECT_EQ(to_string(merge(parse_type("[2]"), parse_type("[*]"))), "float32[2]");
  EXPECT_TRUE(same(dfp::Dim::symbol(1), dfp::Dim::symbol(1)));
  EXPECT_FALSE(same(dfp::Dim::symbol(1), dfp::Dim(1)));
  EXPECT_FALSE(same(dfp::Dim(), dfp::Dim()));
  EXPECT_TRUE(fails_with("the sizes of float32[?0] are not known", [] { parse_type("[?0]").sizes(); }));
}

TEST(Tensor, GivesItsElementsOnlyAsTheirType) {
  const Tensor numbers = ints({1}, {7});
  EXPECT_EQ(numbers.elements<int64_t>()[0], 7);
  EXPECT_EQ(numbers.elements<uint8_t>().size(), 8);
  EXPECT_TRUE(fails_with("holds int64", [&] { numbers.elements<float>(); }));
  EXPECT_TRUE(fails_with("holds int64", [&] { numbers.elements<double>(); }));
  EXPECT_TRUE(fails_with("holds int64", [&] { numbers.elements<uint64_t>(); }));
  EXPECT_EQ(dfp::tensor_from_doubles(ElementType::kBfloat16, {1}, std::vector{1.0}).elements<uint16_t>()[0], 0x3f80);
  EXPECT_TRUE(fails_with("has no data", [&] { Tensor(TensorView{numbers.type(), numbers.shape()}); }));
}

TEST(Tensor, IsEmptyAndItsOwnAfterAMove) {
  float memory = 0;
  std::vector<Tensor> tensors(1);
  tensors[0] = Tensor::borrow(std::as_writable_bytes(std::span(&memory, 1)));
  tensors[0].resize(ElementType::kFloat32, {});
  const Tensor scalar = std::move(tensors[0]);
  EXPECT_EQ(scalar.shape(), dfp::Ints());
  EXPECT_EQ(Tensor(tensors[0].view()).shape(), dfp::Ints{0});
  EXPECT_FALSE(tensors[0].is_borrowed());
}

TEST(Attributes, SetAnOperatorsFields) {
  const dfp::Op op = parse_op("pool function=average kernel=[2,3] strides=[] padding=same_lower ceil_mode=1");
  EXPECT_TRUE(op == dfp::Op(dfp::Pool{.function = dfp::PoolFunction::kAverage,
                                      .kernel = {2, 3},
                                      .window = {.padding = dfp::Padding::kSameLower},
                                      .ceil_mode = true}));
  EXPECT_EQ(op.as<dfp::Pool>()->kernel, (Ints{2, 3}));
  EXPECT_EQ(op.as<dfp::Unary>(), nullptr);
  std::string names;
  for (const dfp::Attribute& attribute : op.attributes()) names += attribute.name + ' ';
  EXPECT_EQ(names, "function kernel padding ceil_mode ");
  EXPECT_EQ(parse_op("cast to=int8").as<dfp::Cast>()->to, ElementType::kInt8);
}

TEST(Attributes, CompareFloatsByTheirBits) {
  EXPECT_FALSE(parse_op("unary alpha=-0.0") == parse_op("unary alpha=0.0"));
  EXPECT_TRUE(parse_op("resize extrapolation_value=nan") == parse_op("resize extrapolation_value=nan"));
  EXPECT_FALSE(parse_op("gather") == parse_op("concat"));
}

TEST(Attributes, AreNeverIgnored) {
  EXPECT_TRUE(fails_with("unknown operator 'convolve'", [] { parse_op("convolve"); }));
  EXPECT_TRUE(fails_with("matmul has no attribute 'alpha'", [] { parse_op("matmul alpha=1.0"); }));
  EXPECT_TRUE(fails_with("attribute 'axis' is given twice", [] { parse_op("concat axis=1 axis=1"); }));
  EXPECT_TRUE(fails_with("attribute 'axis' has the wrong kind of value", [] { parse_op("concat axis=1.0"); }));
  EXPECT_TRUE(fails_with("attribute 'keep_dims' must be 0 or 1, not 2", [] { parse_op("reduce keep_dims=2"); }));
  EXPECT_TRUE(fails_with("attribute 'mode' has the unknown value 'mirror'", [] { parse_op("pad mode=mirror"); }));
  EXPECT_TRUE(fails_with("names the unknown type 'int3'", [] { parse_op("cast to=int3"); }));
}

TEST(Errors, QuoteLettersOfAnyScriptButNothingThatSteersATerminal) {
  EXPECT_EQ(printable("é 猫 😀"), "é 猫 😀");
  // A control character, a turn of direction, Latin-1, a long spelling, a surrogate, and a letter cut short.
  for (const std::string text :
       {R"(\xc2\x9b)", R"(\xe2\x80\xae)", R"(\xe9)", R"(\xc0\xaf)", R"(\xed\xa0\x80)", R"(\xe7\x8c)"}) {
    std::string bytes;
    for (size_t start = 2; start < text.size(); start += 4)
      bytes += static_cast<char>(std::stoi(text.substr(start, 2), nullptr, 16));
    EXPECT_EQ(printable(bytes), text);
    EXPECT_EQ(printable(bytes + "."), text + ".");
  }
}

TEST(Errors, GainContextAndKeepTheirKind) {
  try {
    with_context([] { return quote("a\x1b[2J\n"); }, [] { unsupported("no {}", 7); });
    ADD_FAILURE() << "did not fail";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kUnsupported);
    EXPECT_STREQ(error.what(), "'a\\x1b[2J\\x0a': no 7");
  }
}

}  // namespace
}  // namespace mxflow::test
