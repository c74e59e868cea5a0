// The fast Fourier transform: Stockham's passes for small prime factors, and Bluestein's convolution for the rest.
#include "runtime/devices/reference/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

namespace mxflow::runtime::reference {
namespace {

// A pass costs its radix for each element. Beyond this one, the convolution is about as fast.
constexpr int64_t kLargestRadix = 31;

// The operator of std::complex takes a slow path to recover infinities.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// exp(-2 pi i k / n) for k in [0, n), exact at the quarter turns.
Complex root_of_unity(int64_t k, int64_t n) {
  const double angle = std::numbers::pi / 2 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  constexpr std::array<Complex, 4> kQuarters{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  return times(kQuarters[4 * k / n], {std::cos(angle), -std::sin(angle)});
}

bool has_small_factors(int64_t n) {
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    while (n % radix == 0) n /= radix;
  }
  return n == 1;
}

// `from` holds `stride` interleaved sequences to transform. `to` gets `radix` times as many, each that much shorter.
void run_pass(const std::vector<Complex>& roots, int64_t radix, int64_t stride, const Complex* from, Complex* to) {
  dfp::count_work(std::ssize(roots) * radix);
  const int64_t part = std::ssize(roots) / radix;
  for (int64_t start = 0; start < part; start += stride) {
    const Complex* in = from + start;
    Complex* out = to + start * radix;
    if (radix == 2) {
      for (int64_t i = 0; i < stride; ++i) {
        out[i] = in[i] + in[part + i];
        out[stride + i] = times(in[i] - in[part + i], roots[start]);
      }
      continue;
    }
    for (int64_t k = 0; k < radix; ++k) {
      for (int64_t i = 0; i < stride; ++i) {
        Complex sum = in[i];
        for (int64_t j = 1, turn = k; j < radix; ++j, turn += turn + k < radix ? k : k - radix) {
          sum += times(in[j * part + i], roots[turn * part]);
        }
        out[k * stride + i] = times(sum, roots[start * k]);
      }
    }
  }
}

}  // namespace

Fourier::Fourier(int64_t length)
    : length_(length),
      size_(has_small_factors(length) ? length
                                      : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)))),
      charge_(sizeof(Complex) * (size_ == length ? size_ : size_ + length + room())) {
  for (int64_t rest = size_, radix = 2; rest > 1; ++radix) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  roots_.resize(size_);
  for (int64_t k = 0; k < size_; ++k) roots_[k] = root_of_unity(k, size_);
  if (size_ == length) return;

  chirp_.resize(length);
  filter_.resize(room());
  // The squares are kept below a whole turn, where their angles are exact enough.
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    chirp_[k] = root_of_unity(square, 2 * length);
    filter_[k] = filter_[(size_ - k) % size_] = std::conj(chirp_[k]) / static_cast<double>(size_);
  }
  run_passes(filter_.data());
  filter_.resize(size_);
}

void Fourier::run_passes(Complex* values) const {
  Complex* from = values;
  Complex* to = values + size_;
  int64_t stride = 1;
  for (const int64_t radix : radices_) {
    run_pass(roots_, radix, stride, from, to);
    std::swap(from, to);
    stride *= radix;
  }
  if (from != values) std::copy_n(from, size_, values);
}

void Fourier::transform(Complex* values) const {
  if (size_ == length_) {
    run_passes(values);
    return;
  }
  for (int64_t k = 0; k < length_; ++k) values[k] = times(values[k], chirp_[k]);
  std::fill(values + length_, values + size_, Complex());
  run_passes(values);
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t k = 0; k < size_; ++k) values[k] = std::conj(times(values[k], filter_[k]));
  run_passes(values);
  for (int64_t k = 0; k < length_; ++k) values[k] = times(std::conj(values[k]), chirp_[k]);
}

}  // namespace mxflow::runtime::reference
