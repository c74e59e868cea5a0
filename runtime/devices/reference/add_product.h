// The inner loop of the reference kernels that multiply by a matrix.
#pragma once

#include <cstdint>

#include "dfp-format/base/limits.h"

namespace mxflow::runtime::reference {

// sums[0, n) += row[0, k) times a k x n matrix, whose rows start `stride` apart.
template <class Value>
void add_product(const Value* row, const Value* matrix, int64_t k, int64_t n, int64_t stride, Value* sums) {
  dfp::count_work(k * n);
  for (int64_t i = 0; i < k; ++i) {
    const Value factor = row[i];
    const Value* line = matrix + i * stride;
    for (int64_t j = 0; j < n; ++j) sums[j] += factor * line[j];
  }
}

}  // namespace mxflow::runtime::reference
