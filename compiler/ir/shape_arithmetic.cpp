// Working out, element by element, the small tensors of integers or bools that a graph computes from shapes.
#include "compiler/ir/shape_arithmetic.h"

#include <numeric>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::ir {
namespace {

// Enough for the pads of a tensor of any rank, twice over.
constexpr int64_t kMostElements = 4 * dfp::kMaxRank;

// A size is taken to fit an int32 that the model stores it in. Narrower types could wrap around.
bool is_tracked(const TensorType& type) {
  return (type.element == ElementType::kInt64 || type.element == ElementType::kInt32 ||
          type.element == ElementType::kBool) &&
         type.is_static() && type.element_count() <= kMostElements;
}

std::optional<Dims> elements_of(const Value& value) {
  if (!is_tracked(value.type())) return std::nullopt;
  if (value.constant() == nullptr) return value.fact.elements.value_or(Dims(value.type().element_count()));
  const Ints numbers = dfp::to_ints(value.constant()->view());
  return Dims(numbers.begin(), numbers.end());
}

dfp::TensorPtr known_tensor(const Value& value) {
  if (value.constant() != nullptr) return value.fact.value;
  const std::optional<Ints> numbers = known_numbers(value);
  return numbers ? dfp::share(dfp::tensor_from_ints(value.type().element, value.type().sizes(), *numbers)) : nullptr;
}

// Nothing if the kernel fails, as for an index out of range or a division by zero.
std::optional<Ints> evaluate(const dfp::Op& op, std::span<const dfp::TensorPtr> inputs) {
  try {
    return dfp::to_ints(runtime::reference::evaluate(op, inputs)[0]->view());
  } catch (const Error&) {
    return std::nullopt;
  }
}

// For an operator that only moves the elements of its first `sources` operands: runs it on their positions.
std::optional<Dims> moved_elements(const Node& node, size_t sources) {
  Dims pool;
  std::vector<dfp::TensorPtr> inputs;
  for (const Value* input : node.inputs()) {
    if (inputs.size() >= sources) {
      inputs.push_back(input != nullptr ? known_tensor(*input) : nullptr);
      if (input != nullptr && !inputs.back()) return std::nullopt;
      continue;
    }
    const std::optional<Dims> elements = elements_of(*input);
    if (!elements) return std::nullopt;
    Ints positions(elements->size());
    std::iota(positions.begin(), positions.end(), std::ssize(pool));
    inputs.push_back(dfp::share(dfp::tensor_from_ints(ElementType::kInt64, input->type().sizes(), positions)));
    pool.insert(pool.end(), elements->begin(), elements->end());
  }
  const std::optional<Ints> positions = evaluate(node.op(), inputs);
  if (!positions) return std::nullopt;
  Dims elements;
  for (const int64_t position : *positions) elements.push_back(pool[position]);
  return elements;
}

std::optional<Dims> cast_elements(const Node& node) {
  std::optional<Dims> elements = elements_of(*node.input(0));
  if (!elements || node.output()->type().element == ElementType::kInt64) return elements;
  for (Dim& element : *elements) {
    if (node.output()->type().element == ElementType::kBool) {
      element = element.is_number() ? Dim(element.number() != 0 ? 1 : 0) : Dim();
    } else if (element.is_number()) {
      element = static_cast<int32_t>(element.number());
    }
  }
  return elements;
}

Dim combine(dfp::BinaryFunction function, Dim a, Dim b) {
  using enum dfp::BinaryFunction;
  if (function == kMinimum || function == kMaximum) return same(a, b) ? a : Dim();
  if (function > kDivide) return {};
  const Dim neutral = function == kAdd || function == kSubtract ? 0 : 1;
  if (b == neutral) return a;
  if (a == neutral && (function == kAdd || function == kMultiply)) return b;
  return function == kSubtract && same(a, b) ? Dim(0) : Dim();
}

// A symbol is a size, and so never negative. PyTorch asks whether it is -1 before every Expand.
Dim compare(dfp::Comparison function, Dim a, Dim b) {
  if (same(a, b)) return function == dfp::Comparison::kLess ? 0 : 1;
  if (a.is_symbol() && b.is_number() && b.number() < 0) return 0;
  if (b.is_symbol() && a.is_number() && a.number() < 0) return function == dfp::Comparison::kEqual ? 0 : 1;
  return {};
}

// One element of an element-wise node's result, from the matching ones of its operands.
Dim element_from(const Node& node, const Dims& operands) {
  if (node.as<dfp::Select>()) {
    return operands[0].is_number() ? operands[operands[0].number() != 0 ? 1 : 2] : Dim();
  }
  if (const std::optional<Ints> numbers = dfp::numbers_in(operands)) {
    const auto scalar = [&](int64_t number) {
      return dfp::share(dfp::tensor_from_ints(node.input(0)->type().element, {}, {&number, 1}));
    };
    const std::optional<Ints> result = evaluate(node.op(), std::array{scalar((*numbers)[0]), scalar((*numbers)[1])});
    return result ? Dim(result->front()) : Dim();
  }
  const auto* binary = node.as<dfp::Binary>();
  return binary != nullptr ? combine(binary->function, operands[0], operands[1])
                           : compare(node.as<dfp::Compare>()->function, operands[0], operands[1]);
}

std::optional<Dims> combined_elements(const Node& node) {
  std::vector<Dims> columns(node.output()->type().element_count());
  for (const Value* input : node.inputs()) {
    const std::optional<Dims> elements = elements_of(*input);
    if (!elements || (elements->size() != 1 && elements->size() != columns.size())) return std::nullopt;
    for (size_t i = 0; i < columns.size(); ++i) columns[i].push_back((*elements)[i % elements->size()]);
  }
  Dims elements;
  for (const Dims& operands : columns) elements.push_back(element_from(node, operands));
  return elements;
}

// For any operator, if the elements of all its operands are known.
std::optional<Dims> evaluated_elements(const Node& node) {
  std::vector<dfp::TensorPtr> inputs;
  for (const Value* input : node.inputs()) {
    inputs.push_back(input != nullptr ? known_tensor(*input) : nullptr);
    if (input != nullptr && (!inputs.back() || inputs.back()->element_count() > kMostElements)) return std::nullopt;
  }
  const std::optional<Ints> numbers = evaluate(node.op(), inputs);
  return numbers ? std::optional(Dims(numbers->begin(), numbers->end())) : std::nullopt;
}

}  // namespace

std::optional<Ints> known_numbers(const Value& value) {
  const std::optional<Dims> elements = elements_of(value);
  return elements ? dfp::numbers_in(*elements) : std::nullopt;
}

std::optional<Dims> known_elements(const Node& node) {
  if (node.output_count() != 1 || !node.regions().empty() || !is_tracked(node.output()->type())) return std::nullopt;
  if (const auto* shape = node.as<dfp::Shape>()) {
    const TensorType& x = node.input(0)->type();
    return x.has_rank() ? std::optional(shape->select(*x.shape)) : std::nullopt;
  }
  if (std::optional<Dims> elements = evaluated_elements(node)) return elements;
  if (node.op().signature().is_view) return elements_of(*node.input(0));
  if (node.as<dfp::Cast>()) return cast_elements(node);
  if (node.as<dfp::Binary>() || node.as<dfp::Compare>() || node.as<dfp::Select>()) return combined_elements(node);
  if (node.as<dfp::Concat>()) return moved_elements(node, node.input_count());
  if (node.as<dfp::Gather>() || node.as<dfp::Slice>() || node.as<dfp::Transpose>() || node.as<dfp::Expand>()) {
    return moved_elements(node, 1);
  }
  return std::nullopt;
}

}  // namespace mxflow::ir
