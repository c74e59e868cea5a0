// The fast Fourier transform, in time n log n for every length.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "dfp-format/base/limits.h"

namespace mxflow::runtime::reference {

using Complex = std::complex<double>;

// The tables for one positive length.
class Fourier {
 public:
  explicit Fourier(int64_t length);

  // How many numbers the array for `transform` must have room for.
  int64_t room() const { return 2 * size_; }

  // Replaces the first `length` numbers by their forward transform, and overwrites the others. It allocates nothing.
  void transform(Complex* values) const;

 private:
  // The transform of length `size_`.
  void run_passes(Complex* values) const;

  int64_t length_;
  // The length, unless that has a large prime factor. Then the transform is a convolution of this size (Bluestein).
  int64_t size_;
  dfp::Charge charge_;
  std::vector<int64_t> radices_;
  std::vector<Complex> roots_;   // exp(-2 pi i k / size)
  std::vector<Complex> chirp_;   // exp(-pi i k^2 / length)
  std::vector<Complex> filter_;  // The transform of the chirp's conjugate, divided by the size.
};

}  // namespace mxflow::runtime::reference
