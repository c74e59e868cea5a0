// Working out, element by element, the small integer tensors that a graph computes from shapes.
#include "compiler/passes/shape_arithmetic.h"

#include <numeric>

#include "dfp-format/ops/movement.h"
#include "dfp-format/ops/shape.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::passes {
namespace {

// Enough for the pads of a tensor of any rank, twice over.
constexpr int64_t kMostElements = 4 * dfp::kMaxRank;

// A size is taken to fit an int32 that the model stores it in. Narrower types could wrap around.
bool is_tracked(const TensorType& type) {
  return (type.element == ElementType::kInt64 || type.element == ElementType::kInt32) && type.is_static() &&
         type.element_count() <= kMostElements;
}

std::optional<Dims> elements_of(const Value& value) {
  if (!is_tracked(value.type())) return std::nullopt;
  if (value.constant() == nullptr) return value.fact.elements.value_or(Dims(value.type().element_count()));
  const Ints numbers = dfp::to_ints(value.constant()->view());
  return Dims(numbers.begin(), numbers.end());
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
      if (input != nullptr && input->constant() == nullptr) return std::nullopt;
      inputs.push_back(input != nullptr ? input->fact.value : nullptr);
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
    if (element.is_number()) element = static_cast<int32_t>(element.number());
  }
  return elements;
}

Dim combine(const dfp::Binary& op, ElementType type, Dim a, Dim b) {
  using enum dfp::BinaryFunction;
  if (a.is_number() && b.is_number()) {
    const auto scalar = [&](Dim dim) { return dfp::share(dfp::tensor_from_ints(type, {}, Ints{dim.number()})); };
    const std::optional<Ints> result = evaluate(op, std::array{scalar(a), scalar(b)});
    return result ? Dim(result->front()) : Dim();
  }
  if (op.function == kMinimum || op.function == kMaximum) return same(a, b) ? a : Dim();
  if (op.function > kDivide) return {};
  const Dim neutral = op.function == kAdd || op.function == kSubtract ? 0 : 1;
  if (b == neutral) return a;
  if (a == neutral && (op.function == kAdd || op.function == kMultiply)) return b;
  return op.function == kSubtract && same(a, b) ? Dim(0) : Dim();
}

std::optional<Dims> combined_elements(const Node& node) {
  const TensorType& type = node.output()->type();
  const std::optional<Dims> a = elements_of(*node.input(0));
  const std::optional<Dims> b = elements_of(*node.input(1));
  Dims elements(type.element_count());
  const auto fits = [&](const std::optional<Dims>& x) { return x && (x->size() == 1 || x->size() == elements.size()); };
  if (!fits(a) || !fits(b)) return std::nullopt;
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = combine(*node.as<dfp::Binary>(), type.element, (*a)[i % a->size()], (*b)[i % b->size()]);
  }
  return elements;
}

}  // namespace

std::optional<Dims> known_elements(const Node& node) {
  if (node.output_count() != 1 || !is_tracked(node.output()->type())) return std::nullopt;
  if (const auto* shape = node.as<dfp::Shape>()) {
    const TensorType& x = node.input(0)->type();
    return x.has_rank() ? std::optional(shape->select(*x.shape)) : std::nullopt;
  }
  if (node.op().signature().is_view) return elements_of(*node.input(0));
  if (node.as<dfp::Cast>()) return cast_elements(node);
  if (node.as<dfp::Binary>()) return combined_elements(node);
  if (node.as<dfp::Concat>()) return moved_elements(node, node.input_count());
  if (node.as<dfp::Gather>() || node.as<dfp::Slice>() || node.as<dfp::Transpose>() || node.as<dfp::Expand>()) {
    return moved_elements(node, 1);
  }
  return std::nullopt;
}

}  // namespace mxflow::passes
