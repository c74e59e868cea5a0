// The kernels in reference/signal.cpp, and the fast Fourier transform behind one of them.
#include <numbers>

#include "runtime/devices/reference/fourier.h"
#include "tests/runtime/reference/kernel_check.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

using runtime::reference::Complex;

TEST(Fourier, EqualsTheDefiningSumForEveryKindOfLength) {
  std::vector<int64_t> lengths{400, 512, 961, 1009, 2 * 3 * 5 * 7 * 11};
  for (int64_t n = 1; n <= 80; ++n) lengths.push_back(n);
  for (const int64_t n : lengths) {
    std::vector<Complex> x(n);
    for (int64_t j = 0; j < n; ++j) x[j] = {static_cast<double>(j * j % 17) - 8, static_cast<double>(j * 7 % 13) - 5};
    const runtime::reference::Fourier fourier(n);
    std::vector<Complex> y = x;
    y.resize(fourier.room(), NAN);
    fourier.transform(y.data());
    for (int64_t k = 0; k < n; ++k) {
      Complex sum;
      for (int64_t j = 0; j < n; ++j) {
        sum += x[j] * std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j * k % n) / static_cast<double>(n));
      }
      ASSERT_LT(std::abs(y[k] - sum), 1e-10) << "entry " << k << " of " << n;
    }
  }
}

TEST(Reference, Dft) {
  expect_results_for(Kind::kFloat, {
                                       {"dft", "T[4,1] {0}", "T[4,2]{10,0,-2,2,-2,0,-2,-2}"},
                                       {"dft inverse=1", "T[4,2]{10,0,-2,2,-2,0,-2,-2} {0}", "T[4,2]{1,0,2,0,3,0,4,0}"},
                                       {"dft one_sided=1", "T[4,1] {0}", "T[3,2]{10,0,-2,2,-2,0}"},
                                       {"dft inverse=1 one_sided=1", "T[3,2]{10,7,-2,2,-2,9} {0}", "T[4,1]{1,2,3,4}"},
                                       {"dft", "T[2,2,2,1] {1}", "T[2,2,2,2]{4,0,6,0,-2,0,-2,0,12,0,14,0,-2,0,-2,0}"},
                                       {"dft", "T[3,2] {-2} {2}", "T[2,2]{4,6,-2,-2}"},
                                       {"dft", "T[2,1] {0} {4}", "T[4,2]{3,0,1,-2,-1,0,1,2}"},
                                       {"dft", "T[0,1] {0} {1}", "T[1,2]{0,0}"},
                                   });
  // A prime length, whose convolution needs the most memory.
  expect_results({{"dft one_sided=1 inverse=1", "[1,2]{37,0} {0} {37}",
                   "[37,1]{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}", 1e-6}});
}

}  // namespace
}  // namespace mxflow::test
