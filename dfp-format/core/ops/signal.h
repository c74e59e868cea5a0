// The Fourier transform.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x, axis, length?): the discrete Fourier transform of length n along `axis`, which is not the last one. x is of a
// floating type. Its last axis holds a real number, or a real and an imaginary part; the result's holds both.
// The axis and the length are one integer each. x is cut to the length or filled with zeros. Without a length, n is x's
// size. It must be positive. y[k] is the sum of x[j] * exp(-2 pi i j k / n).
struct Dft {
  static constexpr Signature kSignature{.name = "dft", .required = 2, .most = 3, .shape_operands = 0b110};
  bool inverse = false;  // The exponent is positive, and the sum is divided by n.
  // The spectrum has only its first n / 2 + 1 entries. The inverse takes entry n - k as the conjugate of entry k, and
  // gives only real parts. Without a length, its n is 2 * (x's size - 1).
  bool one_sided = false;

  void fields(Fields& field) {
    field("inverse", inverse);
    field("one_sided", one_sided);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // The axis from 0, if it and the rank are known.
  static std::optional<int64_t> axis(const Operands& operands);
  // n, as far as it is known.
  Dim length(const Operands& operands) const;
};

}  // namespace mxflow::dfp
