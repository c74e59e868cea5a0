// Importing the comparisons, and the operators on bools and bits.
#include <cmath>

#include "compiler/importer/half_precision.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/number_kinds.h"

namespace mxflow::importer {
namespace {

using dfp::BinaryFunction;
using dfp::Comparison;

void import_equal(NodeContext& node) {
  const auto [a, b] = paired_inputs(node);
  node.set_output(node.equal(a, b));
}

template <dfp::Comparison kComparison>
void import_less(NodeContext& node) {
  const auto [a, b] = paired_inputs(node);
  node.set_output(node.add(dfp::Compare{kComparison}, {as_number(a), b}));
}

template <dfp::Comparison kMirrored>
void import_greater(NodeContext& node) {
  const auto [a, b] = paired_inputs(node);
  node.set_output(node.add(dfp::Compare{kMirrored}, {b, as_number(a)}));
}

template <dfp::BinaryFunction kFunction, Value* (*kCheck)(Value*)>
void import_bits(NodeContext& node) {
  const auto [a, b] = paired_inputs(node);
  node.set_output(node.binary(kFunction, kCheck(a), b));
}

void import_not(NodeContext& node) { node.set_output(node.logical_not(as_bool(node.input(0)))); }

void import_bitwise_not(NodeContext& node) {
  Value* x = as_integer(node.input(0));
  node.set_output(node.binary(BinaryFunction::kXor, x, node.cast(node.index(-1), x->type().element)));
}

void import_bit_shift(NodeContext& node) {
  node.require<std::string>("direction");
  const bool is_left = node.choice("direction", std::array{"LEFT", "RIGHT"}) == 0;
  const auto [x, amount] = paired_inputs(node);
  node.set_output(node.binary(is_left ? BinaryFunction::kShiftLeft : BinaryFunction::kShiftRight, x, amount));
}

void import_where(NodeContext& node) { node.set_output(node.select(node.input(0), node.input(1), node.input(2))); }

void import_is_nan(NodeContext& node) {
  Value* x = as_float(node.input(0));
  node.set_output(node.logical_not(node.equal(x, x)));
}

void import_is_inf(NodeContext& node) {
  Value* x = as_stored(node, as_float(node.input(0)));
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) x = node.unary(dfp::UnaryFunction::kAbs, x);
  // Nothing equals NaN.
  node.set_output(node.equal(x, node.like(x, positive ? INFINITY : negative ? -INFINITY : NAN)));
}

}  // namespace

OnnxOperators logic_operators() {
  return {
      {"And", import_bits<BinaryFunction::kAnd, as_bool>},
      {"BitShift", import_bit_shift, 11},
      {"BitwiseAnd", import_bits<BinaryFunction::kAnd, as_integer>, 18},
      {"BitwiseNot", import_bitwise_not, 18},
      {"BitwiseOr", import_bits<BinaryFunction::kOr, as_integer>, 18},
      {"BitwiseXor", import_bits<BinaryFunction::kXor, as_integer>, 18},
      {"Equal", import_equal},
      {"Greater", import_greater<Comparison::kLess>},
      {"GreaterOrEqual", import_greater<Comparison::kLessOrEqual>, 12},
      {"IsInf", import_is_inf, 10},
      {"IsNaN", import_is_nan, 9},
      {"Less", import_less<Comparison::kLess>},
      {"LessOrEqual", import_less<Comparison::kLessOrEqual>, 12},
      {"Not", import_not},
      {"Or", import_bits<BinaryFunction::kOr, as_bool>},
      {"Where", import_where, 9},
      {"Xor", import_bits<BinaryFunction::kXor, as_bool>},
  };
}

}  // namespace mxflow::importer
