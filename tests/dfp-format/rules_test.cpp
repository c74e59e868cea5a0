// Every core operator's type, shape and cost rule.
#include <map>
#include <random>
#include <utility>

#include "tests/dfp-format/rule_cases.h"
#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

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
  for (const RuleCase& test : rule_cases().accepted) {
    SCOPED_TRACE(std::string(test.op) + " on " + test.operands);
    EXPECT_NO_THROW(
        EXPECT_EQ(spell(infer(parse_op(test.op), parse_facts(test.operands))), spell(parse_facts(test.expected))));
  }
}

TEST(Rules, NameWhatIsWrong) {
  for (const RuleCase& test : rule_cases().refused) {
    const dfp::Op op = parse_op(test.op);
    const Facts operands = parse_facts(test.operands);
    EXPECT_TRUE(fails_with(test.expected, [&] { infer(op, operands); })) << test.op << " on " << test.operands;
  }
}

TEST(Rules, FusedGivesItsRegionsResults) {
  const std::vector<dfp::RegionTypes> regions{{.results = {parse_type("[?0,2]"), parse_type("int8[*]")}}};
  EXPECT_EQ(parse_op("fused").infer({{}, regions}), regions[0].results);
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
      {"dft", "[3,8,2] {1}", 3 * 5 * 8 * 3, 192 + 8 + 192},
      {"dft", "[0,8,2] {1}", 0, 8},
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
  for (const RuleCase& test : rule_cases().accepted) {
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
  for (const RuleCase& test : rule_cases().accepted) {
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
