// Running reference kernels in tests, under watch.
#include "tests/runtime/reference/kernel_check.h"

#include <algorithm>
#include <numeric>

#include "runtime/devices/reference/reference.h"
#include "tests/support/harness.h"
#include "tests/support/heap/allocations.h"

namespace mxflow::test {
namespace {

// Memory between two margins, all filled with bytes that read as NaN.
class Guarded {
 public:
  explicit Guarded(size_t size) : size_(size), all_(ElementType::kUint8, dfp::Ints{int64_t(size + 2 * kMargin)}) {
    std::fill(all_.bytes().begin(), all_.bytes().end(), kFill);
  }

  std::byte* data() { return all_.bytes().data() + kMargin; }
  bool intact() {
    return std::count(data() - kMargin, data(), kFill) == kMargin &&
           std::count(data() + size_, data() + size_ + kMargin, kFill) == kMargin;
  }

 private:
  static constexpr int64_t kMargin = 64;
  static constexpr std::byte kFill{0xff};

  size_t size_;
  Tensor all_;
};

Facts parse_operands(const std::string& text) {
  Facts facts = parse_facts(text);
  for (std::optional<dfp::Fact>& fact : facts) {
    if (!fact || fact->value) continue;
    dfp::Ints values(fact->type.element_count());
    std::iota(values.begin(), values.end(), 1);
    fact->value = dfp::share(dfp::tensor_from_ints(fact->type.element, fact->type.sizes(), values));
  }
  return facts;
}

std::vector<dfp::TensorPtr> evaluate(const dfp::Op& op, const Facts& operands) {
  std::vector<dfp::TensorPtr> tensors;
  for (const std::optional<dfp::Fact>& fact : operands) tensors.push_back(fact ? fact->value : nullptr);
  return runtime::reference::evaluate(op, tensors);
}

void check_kernel(const dfp::Op& op, const Facts& operands, const Facts& results, double tolerance) {
  const runtime::Kernel kernel = runtime::reference::make_kernel({&op, pointers(operands), pointers(results)});
  EXPECT_EQ(kernel.name, "reference " + std::string(op.name()));
  std::vector<const void*> inputs;
  for (const std::optional<dfp::Fact>& fact : operands) inputs.push_back(fact ? fact->value->view().data : nullptr);
  std::vector<Guarded> memory;
  std::vector<void*> outputs;
  for (const std::optional<dfp::Fact>& fact : results) {
    outputs.push_back(memory.emplace_back(fact->type.byte_size()).data());
  }
  std::byte* scratch = memory.emplace_back(kernel.scratch_bytes).data();

  const int64_t before = allocations();
  kernel.run({.inputs = inputs, .outputs = outputs, .scratch = scratch});
  EXPECT_EQ(allocations(), before);
  for (Guarded& block : memory) EXPECT_TRUE(block.intact());
  for (size_t index = 0; index < results.size(); ++index) {
    const Tensor& expected = *results[index]->value;
    EXPECT_TRUE(near(Tensor(TensorView{expected.type(), expected.shape(), outputs[index]}), expected, tolerance));
  }
}

void check(const std::string& op_text, const std::string& operand_text, const std::string& result_text,
           double tolerance) {
  SCOPED_TRACE(op_text + " on " + operand_text);
  const dfp::Op op = parse_op(op_text);
  const Facts operands = parse_operands(operand_text);
  const Facts expected = parse_facts(result_text);
  std::vector<dfp::TensorPtr> results;
  ASSERT_NO_THROW(results = evaluate(op, operands));
  ASSERT_EQ(results.size(), expected.size());
  bool has_elements = false;
  for (size_t index = 0; index < results.size(); ++index) {
    ASSERT_TRUE(near(*results[index], *expected[index]->value, tolerance));
    has_elements = has_elements || results[index]->element_count() > 0;
  }
  if (has_elements) check_kernel(op, operands, expected, tolerance);
}

std::string with_type(std::string text, ElementType type) {
  for (size_t at = text.find('T'); at != std::string::npos; at = text.find('T')) text.replace(at, 1, name_of(type));
  return text;
}

// "T[1]{0.5} {0}" becomes "T[1] {0}", which any element type can spell.
std::string without_elements(std::string text) {
  for (size_t at = text.find("]{"); at != std::string::npos; at = text.find("]{")) {
    text.erase(at + 1, text.find('}', at) - at);
  }
  return text;
}

}  // namespace

void expect_results(std::initializer_list<KernelCase> cases) {
  for (const KernelCase& test : cases) check(test.op, test.operands, test.results, test.tolerance);
}

void expect_results_for(Kind kind, std::initializer_list<KernelCase> cases) {
  for (int number = 0; number < 256; ++number) {
    const std::optional<ElementType> type = dfp::element_type_numbered(number);
    if (!type) continue;
    const bool accepted =
        kind == Kind::kAny || dfp::is_float(*type) || (kind == Kind::kNumber && dfp::is_integer(*type));
    for (const KernelCase& test : cases) {
      if (accepted) {
        check(with_type(test.op, *type), with_type(test.operands, *type), with_type(test.results, *type),
              test.tolerance);
      } else {
        expect_invalid(with_type(test.op, *type), with_type(without_elements(test.operands), *type), "needs a");
      }
    }
  }
}

void expect_invalid(const std::string& op, const std::string& operands, const std::string& message) {
  SCOPED_TRACE(op + " on " + operands);
  try {
    evaluate(parse_op(op), parse_operands(operands));
    ADD_FAILURE() << "did not fail";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInvalid);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, error.what());
  }
}

}  // namespace mxflow::test
