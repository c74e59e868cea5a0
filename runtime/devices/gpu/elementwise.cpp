// Element-wise operators: chains of them on floats, and single ones on other types.
#include <algorithm>

#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/gpu/operators.h"
#include "runtime/devices/gpu/steps.h"

namespace mxflow::runtime::gpu {
namespace {

using Binary = dfp::BinaryFunction;

// These cannot fail, unlike a division.
constexpr std::array kIntegerFunctions{Binary::kAdd,     Binary::kSubtract, Binary::kMultiply, Binary::kMinimum,
                                       Binary::kMaximum, Binary::kAnd,      Binary::kOr,       Binary::kXor};

std::string name_of(const dfp::Op& op) {
  if (const auto* unary = op.as<dfp::Unary>()) return dfp::enumerator_name(unary->function);
  if (const auto* binary = op.as<dfp::Binary>()) return dfp::enumerator_name(binary->function);
  return std::string(op.name());
}

int function_of(const dfp::Op& op) {
  if (const auto* binary = op.as<dfp::Binary>()) return kFirstBinary + static_cast<int>(binary->function);
  if (const auto* compare = op.as<dfp::Compare>()) return kFirstComparison + static_cast<int>(compare->function);
  if (const auto* cast = op.as<dfp::Cast>(); cast != nullptr && cast->wraps) return kWrappingCast;
  return op.as<dfp::Select>()       ? kSelect
         : op.as<dfp::Quantize>()   ? kQuantize
         : op.as<dfp::Dequantize>() ? kDequantize
                                    : kCast;
}

// A selection only moves bits.
Element element_of(ElementType type, const dfp::Op& op) {
  if (op.as<dfp::Select>()) return {static_cast<int>(dfp::size_of(type))};
  return {static_cast<int>(dfp::size_of(type)), dfp::is_float(type) ? 1 : 0, dfp::is_signed_integer(type) ? 1 : 0,
          type == ElementType::kBool ? 1 : 0, float_kind_of(type)};
}

const dfp::Granularity* granularity_of(const dfp::Op& op) {
  if (const auto* quantize = op.as<dfp::Quantize>()) return &quantize->granularity;
  return op.as<dfp::Dequantize>() ? &op.as<dfp::Dequantize>()->granularity : nullptr;
}

dfp::Ints strides_of(const Call& call, size_t input) {
  const int64_t rank = call.output().rank();
  const dfp::Granularity* granularity = input > 0 ? granularity_of(*call.op) : nullptr;
  dfp::Ints strides(rank);
  if (!call.has(input) || call.input(input).element_count() == 1) return strides;
  if (granularity == nullptr) return reference::broadcast_strides(call.input(input).sizes(), rank);
  strides[dfp::normalize_axis(granularity->axis, rank)] = 1;
  return strides;
}

}  // namespace

bool is_mixable(const dfp::Op& op, std::span<const ElementType> types) {
  if (op.as<dfp::Select>()) return true;
  const auto is_narrow_float = [](ElementType type) { return dfp::is_float(type) && type != ElementType::kFloat64; };
  if (op.as<dfp::Cast>() && std::ranges::all_of(types, is_narrow_float)) return true;
  const auto* binary = op.as<dfp::Binary>();
  const dfp::Granularity* granularity = granularity_of(op);
  if (granularity != nullptr && granularity->block_size > 0) return false;
  if (binary != nullptr && (dfp::is_float(types[0]) ||
                            std::count(kIntegerFunctions.begin(), kIntegerFunctions.end(), binary->function) == 0))
    return false;
  return std::all_of(types.begin(), types.end(), [](ElementType type) {
    return dfp::is_float(type) ? type == ElementType::kFloat32 : type != ElementType::kUint64;
  });
}

Made make_mixed(const Call& call, const Target& target) {
  const std::optional<Loop> loop =
      loop_of(axes_of({call.output().sizes(), {strides_of(call, 0), strides_of(call, 1), strides_of(call, 2)}}));
  if (!loop) return std::nullopt;
  Mixed mixed{.loop = *loop, .function = function_of(*call.op), .result = element_of(call.output().element, *call.op)};
  Launch launch = target.programs.for_items("mixed", loop->count);
  for (size_t input = 0; input < std::size(mixed.operands); ++input) {
    if (call.has(input)) mixed.operands[input] = element_of(call.input(input).element, *call.op);
    launch.input_if_any(call, input);
  }
  return kernel_of(name_of(*call.op), launch.output().value(mixed));
}

Made make_chain(std::span<const Call> calls, const Target& target) {
  const Call& head = calls[0];
  if (head.output().element != ElementType::kFloat32)
    return calls.size() == 1 ? make_mixed(head, target) : std::nullopt;
  StepList steps(head.output(), StepList::Functions::kAny);
  steps.load(*head.inputs[0], 0);
  steps.add_call(head, 0, 0);
  steps.add_following(calls);
  const int64_t columns = steps.widest_columns();
  const int64_t rows = head.output().element_count() / columns;
  Launch launch = target.programs.for_items("chain", rows * target.programs.vectors_in(columns));
  if (!steps.append_to(launch.output().number(rows).number(columns), columns)) return std::nullopt;
  return kernel_of(calls.size() > 1 ? "chain" : name_of(*head.op), launch);
}

}  // namespace mxflow::runtime::gpu
