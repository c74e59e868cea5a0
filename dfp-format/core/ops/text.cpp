// Rules of the operators on strings.
#include "dfp-format/core/ops/text.h"

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {
namespace {

void require_strings(const Operands& operands, size_t first) {
  operands.require_element(first, ElementType::kInt64, "the spans");
  operands.require_element(first + 1, ElementType::kUint8, "the text");
  require_shape(operands.type(first + 1), Dims(1), "the text");
}

TensorType for_each_string(const Operands& operands, ElementType element) {
  require_strings(operands, 0);
  return {element, operands.type(0).shape};
}

// A list as long as the operand after the strings says.
TensorType list_of_given_size(const Operands& operands, ElementType element) {
  require_strings(operands, 0);
  const Dim size = single_integer(operands, 2, "the size");
  if (size.is_number() && size.number() < 0) invalid("a size of {} is negative", size.number());
  if (size.is_number() && size.number() > kLongestText) {
    fail(ErrorKind::kResource, "the strings of one tensor may take at most {} bytes", kLongestText);
  }
  return {element, Dims{size}};
}

}  // namespace

Types JoinText::infer(const Operands& operands) const { return {list_of_given_size(operands, ElementType::kUint8)}; }

Types OrderText::infer(const Operands& operands) const { return {for_each_string(operands, ElementType::kInt64)}; }

Types SearchText::infer(const Operands& operands) const {
  require_strings(operands, 2);
  require_shape(operands.type(2), Dims(1), "the keys");
  return {for_each_string(operands, ElementType::kInt64)};
}

Types MatchText::infer(const Operands& operands) const { return {for_each_string(operands, ElementType::kBool)}; }

Types SplitText::infer(const Operands& operands) const {
  const TensorType list = list_of_given_size(operands, ElementType::kInt64);
  return {list, list, {ElementType::kInt64, Dims{1}}};
}

Types ChangeCase::infer(const Operands& operands) const {
  return {operands.type(0), list_of_given_size(operands, ElementType::kUint8)};
}

Types ParseText::infer(const Operands& operands) const {
  if (to != ElementType::kFloat64 && to != ElementType::kInt64 && to != ElementType::kUint64) {
    invalid("strings are read as float64, int64 or uint64, not as {}", name_of(to));
  }
  return {for_each_string(operands, to)};
}

Types PrintText::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  if (x.is_static() && x.element_count() > kLongestText / kWidth) {
    fail(ErrorKind::kResource, "at most {} numbers can become strings at once", kLongestText / kWidth);
  }
  return {{ElementType::kInt64, x.shape},
          {ElementType::kUint8, Dims{x.is_static() ? x.element_count() * kWidth : Dim()}}};
}

Types HashText::infer(const Operands& operands) const { return {for_each_string(operands, ElementType::kUint32)}; }

std::vector<OpInfo> text_ops() {
  return {describe<JoinText>(),  describe<OrderText>(), describe<SearchText>(),
          describe<MatchText>(), describe<SplitText>(), describe<ChangeCase>(),
          describe<ParseText>(), describe<PrintText>(), describe<HashText>()};
}

}  // namespace mxflow::dfp
