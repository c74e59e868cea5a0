// Rules of the operators that carry a state along a sequence.
#include "dfp-format/core/ops/recurrent.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {
namespace {

// Throws unless the operand is absent or can have these sizes. They take on what it knows of them.
void match(const Operands& operands, size_t index, std::string_view role, std::initializer_list<Dim*> sizes) {
  if (!operands.has(index)) return;
  const TensorType& type = operands.type(index);
  Dims expected;
  for (const Dim* size : sizes) expected.push_back(*size);
  require_shape(type, expected, role);
  int64_t axis = 0;
  for (Dim* size : sizes) *size = merge(*size, type.dim(axis++));
}

Dim multiple(Dim size, int64_t factor) { return size.is_number() ? Dim(size.number() * factor) : Dim(); }

}  // namespace

Types Recurrence::infer(const Operands& operands) const {
  operands.require_float(kInput);
  for (const size_t index : {kWeights, kState, kMemory, kPeepholes, kBias}) {
    if (operands.has(index)) operands.require_same_element(kInput, index);
  }
  if (operands.has(kLengths)) operands.require_element(kLengths, ElementType::kInt32, "the sequence lengths");
  if (!is_lstm() && (operands.has(kMemory) || operands.has(kPeepholes))) {
    invalid("a {} cell has no memory and no peepholes", enumerator_name(cell));
  }
  if (cell != Cell::kGruResetAfter && operands.has(kBias)) invalid("a {} cell has no bias", enumerator_name(cell));
  if (std::isnan(clip) || clip <= 0) invalid("clip must be positive, not {}", clip);
  for (const Activation& activation : {gate, candidate, output}) {
    if (std::isnan(activation.alpha) || std::isnan(activation.beta)) {
      invalid("a parameter of {} is NaN", enumerator_name(activation.function));
    }
  }

  Dim steps;
  Dim batch;
  Dim hidden;
  Dim width;
  match(operands, kWeights, "the recurrent weights", {&hidden, &width});
  if (conflict(width, multiple(hidden, gates()))) {
    invalid("the recurrent weights are {}, which does not fit {} gates", to_string(operands.type(kWeights)), gates());
  }
  match(operands, kInput, "the projected input", {&steps, &batch, &width});
  match(operands, kLengths, "the sequence lengths", {&batch});
  match(operands, kState, "the initial state", {&batch, &hidden});
  match(operands, kMemory, "the initial memory", {&batch, &hidden});
  match(operands, kBias, "the bias", {&hidden});
  Dim peepholes = multiple(hidden, 3);
  match(operands, kPeepholes, "the peepholes", {&peepholes});

  const ElementType element = operands.type(kInput).element;
  Types results(is_lstm() ? 3 : 2, {element, Dims{batch, hidden}});
  results[0].shape = {steps, batch, hidden};
  return results;
}

double Recurrence::flops(const Operands& operands, const Types& results) const {
  return 2 * static_cast<double>(operands.type(kWeights).dim(1).number()) *
         static_cast<double>(results[0].element_count());
}

Types LinearAttention::infer(const Operands& operands) const {
  operands.require_float(kQueries);
  for (const size_t index : {kKeys, kValues, kState, kDecay, kRate}) {
    if (operands.has(index)) operands.require_same_element(kQueries, index);
  }
  Dim batch;
  Dim steps;
  Dim heads;
  Dim group;
  Dim m;
  Dim n;
  Dim factors;
  match(operands, kQueries, "the queries", {&batch, &steps, &heads, &group, &m});
  match(operands, kKeys, "the keys", {&batch, &steps, &heads, &m});
  match(operands, kValues, "the values", {&batch, &steps, &heads, &n});
  match(operands, kState, "the state", {&batch, &heads, &m, &n});
  match(operands, kDecay, "the decay", {&batch, &steps, &heads, &factors});
  match(operands, kRate, "the update rate", {&batch, &steps, &heads});
  if (conflict(factors, 1) && conflict(factors, m)) {
    invalid("the decay has {} factors for each head, but needs 1 or {}", factors.number(), m.number());
  }
  const ElementType element = operands.type(kQueries).element;
  return {{element, Dims{batch, steps, heads, group, n}}, {element, Dims{batch, heads, m, n}}};
}

// Each step passes over the state once for each query and once to add to it, and again for a decay and for a rate.
double LinearAttention::flops(const Operands& operands, const Types& results) const {
  const auto size = [&](int64_t axis) { return static_cast<double>(operands.type(kQueries).dim(axis).number()); };
  const double each = 2 * size(3) + 2 + (operands.has(kDecay) ? 1 : 0) + (operands.has(kRate) ? 2 : 0);
  return each * size(1) * static_cast<double>(results[1].element_count());
}

std::vector<OpInfo> recurrent_ops() { return {describe<Recurrence>(), describe<LinearAttention>()}; }

}  // namespace mxflow::dfp
