// Every core operator's type, shape and cost rule.
#include <map>
#include <random>
#include <utility>

#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

struct RuleCase {
  const char* op;
  const char* operands;
  const char* expected;
};

// `expected` is the results' types. The cases that are fully known also seed the property test below.
constexpr RuleCase kAccepted[] = {
    {"unary function=exp", "float16[2,3]", "float16[2,3]"},
    {"unary", "[?0,?]", "[?0,?]"},
    {"unary", "[*]", "[*]"},
    {"binary", "int8[2,1,3] int8[4,1]", "int8[2,4,3]"},
    {"binary", "[2,3] [2,3]", "[2,3]"},
    {"binary", "[] [0]", "[0]"},
    {"binary", "[?0,?0,?0,?0,?,1] [?0,?1,1,5,?,?1]", "[?0,?,?0,5,?,?1]"},
    {"binary", "[*] [2]", "[*]"},
    {"cast to=bool", "[2,0]", "bool[2,0]"},
    {"cast to=int8", "[?0]", "int8[?0]"},
    {"cast", "int8[*]", "[*]"},

    {"conv", "[2,5,6,3] [3,2,3,4] [4]", "[2,3,5,4]"},
    {"conv strides=[2] dilations=[2] pads=[1,2] groups=2", "[1,9,4] [3,2,2]", "[1,4,2]"},
    {"conv strides=[1,2,3] padding=same_lower", "[1,4,3,4,1] [3,3,3,1,2]", "[1,4,2,2,2]"},
    {"conv pads=[1,1]", "[1,4,1] [3,1,2]", "[1,4,2]"},
    {"conv pads=[1,0,1,0]", "[?0,?1,?2,?] [3,3,3,4]", "[?0,?1,?,4]"},
    {"conv strides=[1,2] padding=same_upper", "[1,?0,?1,3] [3,3,3,?2]", "[1,?0,?,?2]"},
    {"conv", "[1,5,3] [?,3,4]", "[1,?,4]"},
    {"conv", "[*] [3,3,3,4]", "[?,?,?,4]"},
    {"conv", "[1,5,3] [*]", "[?,?,?]"},
    {"conv", "[*] [*]", "[*]"},
    {"matmul", "int32[2,3] int32[3,4]", "int32[2,4]"},
    {"matmul", "[3] [3]", "[]"},
    {"matmul", "[3] [2,3,4]", "[2,4]"},
    {"matmul", "[2,4,3] [3]", "[2,4]"},
    {"matmul", "[2,1,4,0] [3,0,1]", "[2,3,4,1]"},
    {"matmul", "[?0,?1,?] [8,?2]", "[?0,?1,?2]"},
    {"matmul", "[2,3] [*]", "[*]"},

    {"pool kernel=[2,3] strides=[2,2]", "uint8[1,5,6,3]", "uint8[1,2,2,3]"},
    {"pool kernel=[2,3] strides=[2,2] ceil_mode=1", "[1,5,6,3]", "[1,3,3,3]"},
    {"pool kernel=[2] strides=[2] pads=[1,1] ceil_mode=1", "[1,3,1]", "[1,2,1]"},
    {"pool kernel=[3] strides=[2] ceil_mode=1", "[1,2,1]", "[1,1,1]"},
    {"pool kernel=[3] pads=[0,2] ceil_mode=1", "[1,2,1]", "[1,2,1]"},
    {"pool function=average kernel=[3] padding=same_upper", "[2,0,1]", "[2,0,1]"},
    {"pool kernel=[1,2]", "[?0,?1,?2,?3]", "[?0,?1,?,?3]"},
    {"pool kernel=[2]", "[*]", "[?,?,?]"},
    {"pool_indices kernel=[2] dilations=[2]", "[1,4,2]", "int64[1,2,2]"},
    {"pool_indices kernel=[2]", "[?0,?,2]", "int64[?0,?,2]"},

    {"reduce", "[2,3,4] {-1,0,2}", "[3]"},
    {"reduce keep_dims=1", "int32[2,3,4] {1}", "int32[2,1,4]"},
    {"reduce", "[2,3] {}", "[2,3]"},
    {"reduce all_if_empty=1", "[2,3] {}", "[]"},
    {"reduce", "[?0,?1] {0}", "[?1]"},
    {"reduce keep_dims=1", "[2,3] int64[1]", "[?,?]"},
    {"reduce", "[2,3] int64[?]", "[*]"},
    {"reduce keep_dims=1", "[*] {0}", "[*]"},
    {"softmax axis=0", "[2,3]", "[2,3]"},
    {"softmax", "[?0,?]", "[?0,?]"},
    {"softmax axis=5", "[*]", "[*]"},

    {"transpose", "bool[2,3,4]", "bool[4,3,2]"},
    {"transpose permutation=[1,2,0]", "[?0,3,?]", "[3,?,?0]"},
    {"transpose permutation=[1,0]", "[*]", "[?,?]"},
    {"transpose", "[*]", "[*]"},
    {"concat axis=-1", "[2,3] [2,0] [2,1]", "[2,4]"},
    {"concat", "[0,?] [?0,?1] [0,?]", "[?0,?1]"},
    {"concat", "[?0,?1] [1,3]", "[?,3]"},
    {"concat", "[*] [1,3] [*]", "[?,3]"},
    {"concat", "[*] [*]", "[*]"},
    {"split parts=3", "[7,2]", "[3,2] [3,2] [1,2]"},
    {"split parts=3", "[4]", "[2] [2] [0]"},
    {"split axis=-1 parts=2", "[2,3] {1,2}", "[2,1] [2,2]"},
    {"split parts=2", "[?0,?1] {1,?2}", "[1,?1] [?2,?1]"},
    {"split parts=2", "[?0,2]", "[?,2] [?,2]"},
    {"split parts=2", "[4] int64[?]", "[?] [?]"},
    {"split parts=2", "[*] {1,1}", "[*] [*]"},
    {"slice", "[4,5] {1,-2} {3,99}", "[2,2]"},
    {"slice", "[4,5] {-1} {-99} {-1} {-2}", "[4,3]"},
    {"slice", "[0] {-1} {-99} - {-1}", "[0]"},
    {"slice", "[4] {0} {9223372036854775807}", "[4]"},
    {"slice", "[4] {9223372036854775807} {-9223372036854775808} - {-9223372036854775808}", "[1]"},
    {"slice", "[?0,?1,?2] {0,1} {9223372036854775807,9223372036854775807}", "[?0,?,?2]"},
    {"slice", "[4,5] {?0,1} {3,3}", "[?,2]"},
    {"slice", "[4,5] {0} {1} int64[1]", "[?,?]"},
    {"slice", "[*] {0} {1}", "[*]"},
    {"gather axis=1", "[2,3,4] int32[1,2]", "[2,1,2,4]"},
    {"gather", "[3] int64[]", "[]"},
    {"gather axis=-1", "[?0,3] int64[?1]", "[?0,?1]"},
    {"gather", "[3] int64[*]", "[*]"},
    {"pad", "[2,3] {1,0,2,-1}", "[5,2]"},
    {"pad mode=reflect", "[2,3] {1,2} - {-1}", "[2,6]"},
    {"pad", "[0] {1,0} []", "[1]"},
    {"pad", "[?0,?1,3,3] {0,1,?0,1,0,1,0,1}", "[?0,?,?,5]"},
    {"pad", "[2,3] int64[?]", "[?,?]"},
    {"pad", "[*] {1,1}", "[*]"},
    {"expand", "[3,1] {2,1,4}", "[2,3,4]"},
    {"expand", "[1,3,?0] {?1,?,1}", "[?1,3,?0]"},
    {"expand", "[3] int64[2]", "[?,3]"},
    {"expand", "[3] int64[?]", "[*]"},

    {"shape", "[2,3,4]", "int64[3]"},
    {"shape start=-2 end=99", "[?0,?,4]", "int64[2]"},
    {"shape start=2 end=1", "[2,3,4]", "int64[0]"},
    {"shape", "[*]", "int64[?]"},
    {"reshape", "[2,3,4] {0,-1}", "[2,12]"},
    {"reshape", "[2,2] {2,2,1}", "[2,2,1]"},
    {"reshape", "[2,0] {0,2,-1}", "[2,2,0]"},
    {"reshape", "[1,1] {}", "[]"},
    {"reshape allow_zero=1", "[0,3] {3,0}", "[3,0]"},
    {"reshape", "[?0,3,4] {0,-1}", "[?0,12]"},
    {"reshape", "[?0,3,4] {-1,12}", "[?0,12]"},
    {"reshape", "[?0,3,4] {-1,6}", "[?,6]"},
    {"reshape", "[?0,?1,12] {?0,?1,3,-1}", "[?0,?1,3,4]"},
    {"reshape", "[?0,?1] {?1,?0}", "[?,?]"},
    {"reshape allow_zero=1", "[?0,?1] {?1,?0}", "[?1,?0]"},
    {"reshape", "[2,3] int64[3]", "[?,?,?]"},
    {"reshape", "[2,3] int64[?]", "[*]"},
    {"reshape", "[*] {0,2,-1}", "[?,2,?]"},
    {"flatten axis=-1", "[2,3,4]", "[6,4]"},
    {"flatten axis=2", "[2,3]", "[6,1]"},
    {"flatten axis=0", "[]", "[1,1]"},
    {"flatten axis=2", "[?0,1,?1,2]", "[?0,?]"},
    {"flatten", "[*]", "[?,?]"},
    {"unsqueeze", "[2,3] {-1,0}", "[1,2,3,1]"},
    {"unsqueeze", "[?0] int64[]{0}", "[1,?0]"},
    {"unsqueeze", "[2] int64[2]", "[?,?,?]"},
    {"unsqueeze", "[*] {0}", "[*]"},

    {"resize", "bool[2,3,5] - [3]{1,2,0.5}", "bool[2,6,2]"},
    {"resize", "[10] - [1]{0.7}", "[7]"},
    {"resize axes=[-1,0]", "[2,3,4] [0]{} [0]{} {1,3}", "[3,3,1]"},
    {"resize aspect_ratio=not_larger", "[2,4] - - {3,3}", "[2,3]"},
    {"resize aspect_ratio=not_smaller", "[2,4] - - {3,3}", "[3,6]"},
    {"resize coordinates=tf_crop_and_resize", "[4] [2]{0,0.5} - {3}", "[3]"},
    {"resize", "[?0,?1] - [2]{1,2}", "[?0,?]"},
    {"resize", "[?0,2] - - {?1,4}", "[?1,4]"},
    {"resize aspect_ratio=not_larger", "[?0,2] - - {4,4}", "[?,?]"},
    {"resize aspect_ratio=not_larger", "[] - - int64[100]", "[]"},
    {"resize axes=[1]", "[2,3] - [1]", "[2,?]"},
    {"resize", "[2,3] - [?] {4,4}", "[?,?]"},
    {"resize", "[*] - [1]{2}", "[*]"},
};

// `expected` is a part of the message.
constexpr RuleCase kRefused[] = {
    {"unary", "[1] [1]", "unary takes at most 1 operands, not 2"},
    {"binary", "[1]", "binary lacks its operand 1"},
    {"concat", "[1] - [1]", "concat lacks its operand 1"},
    {"concat", "", "concat lacks its operand 0"},
    {"fused", "", "fused takes 1 regions, not 0"},
    {"unary", "int32[1]", "needs a floating-point operand, not int32[1]"},
    {"unary alpha=nan", "[1]", "a parameter of clamp is NaN"},
    {"binary", "[1] float64[1]", "one element type, not float32 and float64"},
    {"binary", "bool[1] bool[1]", "needs a numeric operand"},
    {"binary", "[?0,2] [0]", "shapes [?0,2] and [0] do not broadcast"},
    {"binary", "[8388608,1] [8388608]", "is too large"},

    {"conv", "int8[1,1,1] int8[1,1,1]", "floating-point"},
    {"conv", "[1,1,1] float16[1,1,1]", "one element type"},
    {"conv", "[1,1,1] [1,1,1] float16[1]", "one element type"},
    {"conv groups=0", "[1,1,1] [1,1,1]", "0 groups are out of range"},
    {"conv", "[1,1] [1,1]", "the weights must have rank 3 or more"},
    {"conv", "[1,1,1] [1,1,1,1]", "a 2-D window needs an input of rank 4, not 3"},
    {"conv", "[1,1,3] [1,2,1]", "the input has 3 channels, but the weights take 2"},
    {"conv groups=2", "[1,1,3] [1,?,2]", "take an equal share in each of 2 groups"},
    {"conv groups=2", "[1,1,2] [1,1,3]", "3 output channels do not divide into 2 groups"},
    {"conv", "[1,1,1] [1,1,2] [3]", "the bias is float32[3]"},
    {"conv", "[1,1,1] [1,1,2] [1,2]", "the bias is float32[1,2]"},
    {"conv", "[1,1,1] [0,1,1]", "kernel size [0] is out of range"},
    {"conv dilations=[2] pads=[1,0]", "[1,3,1] [3,1,1]", "a window of 5 does not fit a size of 4"},
    {"matmul", "[2,3] [2,3]", "cannot multiply matrices of shapes [2,3] and [2,3]"},
    {"matmul", "[] [1]", "cannot multiply"},
    {"matmul", "[2,1,1] [3,1,1]", "do not broadcast"},
    {"matmul", "bool[1] bool[1]", "numeric"},
    {"matmul", "[1] int8[1]", "one element type"},

    {"pool", "[1,1]", "at least one spatial axis"},
    {"pool kernel=[1]", "bool[1,1,1]", "numeric"},
    {"pool function=average kernel=[1]", "int8[1,1,1]", "floating-point"},
    {"pool kernel=[1] strides=[1,1]", "[1,1,1]", "strides [1,1] must have 1 entries"},
    {"pool kernel=[1] strides=[0]", "[1,1,1]", "strides [0] are out of range"},
    {"pool kernel=[3] dilations=[9223372036854775807]", "[1,1,1]", "are out of range"},
    {"pool kernel=[1] pads=[0]", "[1,1,1]", "pads [0] must have 2 entries"},
    {"pool kernel=[1] pads=[-1,1]", "[1,1,1]", "pads [-1,1] are out of range"},
    {"pool kernel=[1] pads=[0,0] padding=same_upper", "[1,1,1]", "cannot be combined with automatic padding"},
    {"pool kernel=[1073741824,1073741824] padding=same_upper", "[1,1,1,1]", "is too large"},
    {"pool_indices kernel=[2]", "[1,1,1]", "does not fit"},

    {"reduce", "[2] {1}", "axis 1 is out of range for rank 1"},
    {"reduce", "bool[2] {0}", "numeric"},
    {"reduce", "[2] [1]", "axes must be integers, not float32"},
    {"reduce", "[2] int64[1,1]", "axes must be a list, not int64[1,1]"},
    {"softmax", "[]", "axis -1 is out of range for rank 0"},
    {"softmax", "int8[2]", "floating-point"},

    {"transpose permutation=[0,0]", "[2,2]", "[0,0] is no permutation of 2 axes"},
    {"transpose permutation=[0]", "[2,2]", "no permutation"},
    {"transpose permutation=[-1,0]", "[*]", "no permutation"},
    {"concat", "[1,2] [1,3]", "cannot join float32[1,3]"},
    {"concat", "[1,2] [1]", "cannot join"},
    {"concat", "[1] int8[1]", "one element type"},
    {"concat", "[] []", "axis 0 is out of range"},
    {"concat", "[17592186044416] [1]", "is too large"},
    {"split parts=0", "[2]", "cannot split into 0 parts"},
    {"split parts=9223372036854775807", "[2]", "cannot split into"},
    {"split parts=4", "[5]", "cannot split a size of 5 into 4 parts"},
    {"split parts=2", "[3] {3}", "sizes [3] must have 2 entries"},
    {"split parts=2", "[3] {1,1}", "do not add up to 3"},
    {"split parts=2", "[3] {-1,4}", "are out of range"},
    {"split parts=2", "[?] {9223372036854775807,1}", "are out of range"},
    {"split axis=1", "[3]", "axis 1 is out of range"},
    {"slice", "[3] {0} {1,2}", "there are 2 ends for 1 axes"},
    {"slice", "[3] {0} {1} - {0}", "a step is 0"},
    {"slice", "[3] {0,0} {1,1}", "axis 1 is out of range"},
    {"slice", "[3,3] {0,0} {1,1} {1,-1}", "axis 1 is named twice"},
    {"gather", "[3] uint8[1]", "indices must be int32 or int64, not uint8"},
    {"gather axis=-2", "[3] {0}", "axis -2 is out of range"},
    {"pad", "[3] {1}", "pads [1] must have 2 entries"},
    {"pad", "[3] {9223372036854775807,1}", "are out of range"},
    {"pad", "[3] {-2,-2}", "cannot pad axis 0, of size 3, by -2 and -2"},
    {"pad mode=edge", "[3] {-3,1}", "cannot pad axis 0"},
    {"pad mode=reflect", "[0] {1,1}", "cannot pad axis 0"},
    {"pad", "[3] {1,1} [2]", "must be one element"},
    {"pad", "[3] {1,1} int8[]", "one element type"},
    {"pad", "[3] {1,1,1,1} - {0,0}", "named twice"},
    {"expand", "[3] {2}", "do not broadcast"},
    {"expand", "[1] {-1}", "has a negative size"},

    {"reshape", "[2,3] {4}", "cannot reshape float32[2,3] to [4]"},
    {"reshape", "[2,3] {4,-1}", "cannot reshape"},
    {"reshape", "[2,3] {-1,-1}", "cannot reshape"},
    {"reshape", "[2,3] {-2,-3}", "cannot reshape"},
    {"reshape", "[6] {6,0}", "cannot reshape"},
    {"reshape allow_zero=1", "[0,3] {0,-1}", "cannot reshape"},
    {"reshape", "[0] {4294967296,4294967296}", "is too large"},
    {"reshape", "[1] {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}", "rank 17 is above the limit of 16"},
    {"flatten axis=3", "[2,3]", "axis 3 is out of range"},
    {"unsqueeze", "[2] {0,-3}", "axis 0 is named twice"},
    {"unsqueeze", "[2] {2}", "axis 2 is out of range for rank 2"},
    {"unsqueeze", "[2] int64[16]", "rank 17 is above the limit"},

    {"resize", "[2]", "but has neither"},
    {"resize", "[2] - [1]{2} {4}", "but has both"},
    {"resize mode=linear", "bool[2] - - {4}", "numeric"},
    {"resize", "[2] - {2}", "scales must be floating-point, not int64"},
    {"resize", "[2] - [2]{1,2}", "there are 2 scales for 1 axes"},
    {"resize", "[2] - [1]{0}", "a scale of 0 is not a positive number"},
    {"resize", "[2] - [1]{nan}", "is not a positive number"},
    {"resize", "[2] - [1]{3e38}", "is too large"},
    {"resize", "[2] - - {1,2}", "there are 2 sizes for 1 axes"},
    {"resize", "[2] - - {-1}", "cannot resize [2] to [-1]"},
    {"resize", "[0] - - {1}", "cannot resize [0] to [1]"},
    {"resize axes=[0,0]", "[2] - - {1,1}", "named twice"},
    {"resize coordinates=tf_crop_and_resize", "[2] [1]{0} - {1}", "the roi must have 2 entries, not 1"},
    {"resize coordinates=tf_crop_and_resize", "[2] [2]{0,inf} - {1}", "the roi holds inf"},
};

dfp::Types infer(const dfp::Op& op, const Facts& operands) { return op.infer({pointers(operands)}); }

std::string spell(const Facts& facts) {
  std::string text;
  for (const std::optional<dfp::Fact>& fact : facts) {
    text += fact ? to_string(fact->type) : "-";
    if (fact && fact->value) text += testing::PrintToString(dfp::to_doubles(fact->value->view()));
    if (fact && fact->elements) text += dfp::to_string(*fact->elements);
    text += ' ';
  }
  return text;
}

std::string spell(const dfp::Types& types) {
  std::string text;
  for (const dfp::TensorType& type : types) text += to_string(type) + ' ';
  return text;
}

TEST(Rules, GiveTheResultsTypes) {
  for (const RuleCase& test : kAccepted) {
    SCOPED_TRACE(std::string(test.op) + " on " + test.operands);
    EXPECT_NO_THROW(
        EXPECT_EQ(spell(infer(parse_op(test.op), parse_facts(test.operands))), spell(parse_facts(test.expected))));
  }
}

TEST(Rules, NameWhatIsWrong) {
  for (const RuleCase& test : kRefused) {
    const dfp::Op op = parse_op(test.op);
    const Facts operands = parse_facts(test.operands);
    EXPECT_TRUE(fails_with(test.expected, [&] { infer(op, operands); })) << test.op << " on " << test.operands;
  }
}

TEST(Rules, RefuseQuantisedOperands) {
  Facts operands = parse_facts("int8[2]");
  operands[0]->type.quantization = std::make_shared<dfp::Quantization>(dfp::Quantization{{0.5F}, {0}});
  EXPECT_TRUE(fails_with("transpose does not take quantised tensors", [&] { infer(parse_op("transpose"), operands); }));
}

TEST(Rules, FusedGivesItsRegionsResults) {
  const std::vector<dfp::Types> regions{{parse_type("[?0,2]"), parse_type("int8[*]")}};
  EXPECT_EQ(parse_op("fused").infer({{}, regions}), regions[0]);
}

TEST(Rules, GiveCosts) {
  const struct {
    const char* op;
    const char* operands;
    double flops;
    double bytes;
  } cases[] = {
      {"unary", "float16[2,3]", 6, 2 * (6 + 6)},
      {"binary", "[2,1] [3]", 6, 4 * (2 + 3 + 6)},
      {"cast to=int8", "[5]", 0, 20 + 5},
      {"conv groups=2", "[1,5,5,4] [3,3,2,6] [6]", 2 * 18 * 54, 4 * (100 + 108 + 6 + 54)},
      {"matmul", "[5,2,3] [3,4]", 2 * 3 * 40, 4 * (30 + 12 + 40)},
      {"pool kernel=[2,2]", "[1,3,3,2]", 4 * 8, 4 * (18 + 8)},
      {"pool_indices kernel=[2,2]", "[1,3,3,2]", 4 * 8, 4 * 18 + 8 * 8},
      {"reduce", "[2,3] {1}", 6, 24 + 8 + 8},
      {"softmax", "[2,3]", 5 * 6, 48},
      {"resize", "[2,2] - - {2,4}", 0, 16 + 16 + 32},
      {"resize mode=linear", "[2,2] - - {2,4}", 2 * 2 * 8, 16 + 16 + 32},
      {"resize mode=cubic", "[2,2] - - {4,4}", 2 * 16 * 16, 16 + 16 + 64},
      {"transpose", "[2,3]", 0, 48},
      {"reshape", "[2,3] {6}", 0, 0},
      {"matmul", "[4194304,4194304] [4194304,4194304]", 0x1p67, 12 * 0x1p44},
  };
  for (const auto& test : cases) {
    const dfp::Op op = parse_op(test.op);
    const Facts operands = parse_facts(test.operands);
    const dfp::Cost cost = op.cost({pointers(operands)}, infer(op, operands));
    EXPECT_EQ(cost.flops, test.flops) << test.op;
    EXPECT_EQ(cost.bytes, test.bytes) << test.op;
  }
}

// Makes variants of fully known operands, and then hides parts of them. Symbols 2n and 2n + 1 stand for the size n.
class Variants {
 public:
  // A size or an integer changes in every place where it occurs, which keeps most variants valid.
  Facts vary(Facts facts) {
    std::map<int64_t, int64_t> changes;
    const auto change = [&](int64_t number, int least) {
      return changes.try_emplace(number, one_in(3) ? least + static_cast<int>(random_() % 5) : number).first->second;
    };
    for (std::optional<dfp::Fact>& fact : facts) {
      if (!fact) continue;
      if (!fact->value) {
        for (dfp::Dim& dim : *fact->type.shape) dim = std::abs(change(dim.number(), 0));
      } else if (dfp::is_integer(fact->type.element)) {
        dfp::Ints numbers = dfp::to_ints(fact->value->view());
        for (int64_t& number : numbers) number = change(number, -1);
        fact->value = dfp::share(dfp::tensor_from_ints(fact->type.element, fact->type.sizes(), numbers));
      }
    }
    return facts;
  }

  Facts hide(Facts facts) {
    for (std::optional<dfp::Fact>& fact : facts) {
      if (!fact || (fact->value && one_in(2))) continue;
      const dfp::TensorPtr value = std::exchange(fact->value, nullptr);
      if (value && dfp::is_integer(value->type()) && !one_in(3)) {
        fact->elements.emplace();
        for (const int64_t number : dfp::to_ints(value->view())) fact->elements->push_back(hide(number));
      } else if (one_in(8)) {
        fact->type.shape.reset();
      } else {
        for (dfp::Dim& dim : *fact->type.shape) dim = hide(dim.number());
      }
    }
    return facts;
  }

  static bool describes(const dfp::TensorType& open, const dfp::TensorType& known) {
    dfp::TensorType resolved = open;
    for (int64_t axis = 0; open.has_rank() && axis < open.rank(); ++axis) {
      if (open.dim(axis).is_symbol()) (*resolved.shape)[axis] = open.dim(axis).symbol_id() / 2;
    }
    return compatible(resolved, known);
  }

 private:
  bool one_in(unsigned count) { return random_() % count == 0; }

  dfp::Dim hide(int64_t number) {
    if (one_in(2)) return number;
    if (number < 0 || number > dfp::kMaxElements || one_in(4)) return {};
    return dfp::Dim::symbol(2 * number + (one_in(4) ? 1 : 0));
  }

  std::mt19937 random_{1};
};

bool is_known(const dfp::Op& op, const Facts& operands) {
  for (size_t index = 0; index < operands.size(); ++index) {
    const std::optional<dfp::Fact>& fact = operands[index];
    if (fact && (!fact->type.is_static() || (op.signature().is_shape_operand(index) && !fact->value))) return false;
  }
  return true;
}

TEST(Rules, SayNothingAboutOpenOperandsThatKnownOnesContradict) {
  Variants variants;
  std::map<std::string_view, int> checked;
  for (const RuleCase& test : kAccepted) {
    const dfp::Op op = parse_op(test.op);
    const Facts seed = parse_facts(test.operands);
    for (int round = 0; round < 300 && is_known(op, seed); ++round) {
      const Facts known = variants.vary(seed);
      dfp::Types exact;
      try {
        exact = infer(op, known);
      } catch (const Error& error) {
        ASSERT_NE(error.kind(), ErrorKind::kInternal) << error.what();
        continue;
      }
      const Facts open = variants.hide(known);
      const auto context = [&] { return std::string(test.op) + " on " + spell(known) + "seen as " + spell(open); };
      dfp::Types loose;
      ASSERT_NO_THROW(loose = infer(op, open)) << context();
      ASSERT_EQ(loose.size(), exact.size()) << context();
      for (size_t index = 0; index < exact.size(); ++index) {
        ASSERT_TRUE(exact[index].is_static()) << context();
        ASSERT_TRUE(Variants::describes(loose[index], exact[index])) << context() << "gives " << spell(loose);
      }
      ++checked[op.name()];
    }
  }
  for (const dfp::Signature* signature : dfp::all_signatures()) {
    EXPECT_TRUE(signature->regions > 0 || checked[signature->name] >= 100) << signature->name << " needs more cases";
  }
}

TEST(Attributes, SurviveBeingListedAndSet) {
  for (const RuleCase& test : kAccepted) {
    const dfp::Op op = parse_op(test.op);
    EXPECT_TRUE(dfp::Op(op.name(), op.attributes()) == op) << test.op;
    EXPECT_EQ(op == dfp::Op(op.name(), {}), op.attributes().empty()) << test.op;
  }
  for (const dfp::Signature* signature : dfp::all_signatures()) {
    EXPECT_TRUE(dfp::Op(signature->name, {}).attributes().empty()) << signature->name;
  }
}

}  // namespace
}  // namespace mxflow::test
