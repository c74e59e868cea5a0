// Operators that carry a state along a sequence.
#pragma once

#include <limits>

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

enum class ActivationFunction {
  kSigmoid,
  kTanh,
  kRelu,
  kAffine,           // alpha * x + beta
  kLeakyRelu,        // x < 0 ? alpha * x : x
  kThresholdedRelu,  // x < alpha ? 0 : x
  kScaledTanh,       // alpha * tanh(beta * x)
  kHardSigmoid,      // alpha * x + beta, clamped from 0 to 1.
  kElu,              // x < 0 ? alpha * (exp(x) - 1) : x
  kSoftsign,         // x / (1 + |x|)
  kSoftplus,         // log(1 + exp(x))
};
constexpr auto names_of(ActivationFunction) {
  return std::array{"sigmoid",     "tanh",         "relu", "affine",   "leaky_relu", "thresholded_relu",
                    "scaled_tanh", "hard_sigmoid", "elu",  "softsign", "softplus"};
}

struct Activation {
  ActivationFunction function = ActivationFunction::kTanh;
  float alpha = 0;
  float beta = 0;
};

// One step takes a row x and the state h, and for an LSTM the memory c. A row, the columns of the weights R and the
// peepholes P each hold one run of `hidden` elements for a gate, in the order given here. `@` is a matrix product.
enum class Cell {
  // h = candidate(x + h @ R)
  kSimple,
  // Gates z, r, n.   z = gate(xz + h @ Rz)   r = gate(xr + h @ Rr)   n = candidate(xn + (r * h) @ Rn)
  //                  h = (1 - z) * n + z * h
  kGru,
  // As kGru, but n = candidate(xn + r * (h @ Rn + bias)).
  kGruResetAfter,
  // Gates i, o, f, n.   i = gate(xi + h @ Ri + Pi * c)   f = gate(xf + h @ Rf + Pf * c)   n = candidate(xn + h @ Rn)
  //                     c = f * c + i * n   o = gate(xo + h @ Ro + Po * c), with the new c   h = o * output(c)
  kLstm,
  // As kLstm, but f = 1 - i.
  kLstmCoupled,
};
constexpr auto names_of(Cell) { return std::array{"simple", "gru", "gru_reset_after", "lstm", "lstm_coupled"}; }

// (x [steps, batch, gates * hidden], weights [hidden, gates * hidden], lengths? [batch], h? [batch, hidden],
// c? [batch, hidden], peepholes? [3 * hidden], bias? [hidden]) -> (y [steps, batch, hidden], last h, last c).
// One direction of a recurrent layer, whose input x is projected already. Only the LSTMs have c and peepholes, and only
// kGruResetAfter has a bias. The lengths are int32, and all else is of one floating type and 0 if absent.
//
// Each sequence runs over its first `length` rows of x, or over all without lengths, and y holds h after each step at
// that step's row. A length outside [0, steps] is an error. The other rows of y are 0, and so is the last state of a
// sequence without steps.
struct Recurrence {
  static constexpr Signature kSignature{.name = "recurrence", .required = 2, .most = 7};
  enum Operand : uint8_t { kInput, kWeights, kLengths, kState, kMemory, kPeepholes, kBias };

  Cell cell = Cell::kSimple;
  bool reverse = false;  // Each sequence runs from its own last row to the first.
  // The arguments of `gate` and `candidate` are clamped from -clip to clip.
  float clip = std::numeric_limits<float>::infinity();
  Activation gate{ActivationFunction::kSigmoid};
  Activation candidate;
  Activation output;

  void fields(Fields& field) {
    field("cell", cell);
    field("reverse", reverse);
    field("clip", clip);
    field("gate", gate.function);
    field("gate_alpha", gate.alpha);
    field("gate_beta", gate.beta);
    field("candidate", candidate.function);
    field("candidate_alpha", candidate.alpha);
    field("candidate_beta", candidate.beta);
    field("output", output.function);
    field("output_alpha", output.alpha);
    field("output_beta", output.beta);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;

  bool is_lstm() const { return cell == Cell::kLstm || cell == Cell::kLstmCoupled; }
  int64_t gates() const { return cell == Cell::kSimple ? 1 : is_lstm() ? 4 : 3; }
};

// (queries [batch, steps, heads, group, m], keys [batch, steps, heads, m], values [batch, steps, heads, n],
// state? [batch, heads, m, n], decay? [batch, steps, heads, m or 1], rate? [batch, steps, heads])
// -> (y [batch, steps, heads, group, n], last state), all of one floating type.
// Each head has a matrix S, which starts as the state or as 0. A step with key k and value v does this, in order:
//   with a decay, each row of S is multiplied by its factor;
//   with a rate, v becomes rate * (v - k @ S);
//   the outer product of k and v is added to S;
//   each query q of the head's group gives q @ S.
struct LinearAttention {
  static constexpr Signature kSignature{.name = "linear_attention", .required = 3, .most = 6};
  enum Operand : uint8_t { kQueries, kKeys, kValues, kState, kDecay, kRate };

  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
