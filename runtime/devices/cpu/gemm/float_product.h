// Products of float32 activations, for convolutions and matrix products alike.
#pragma once

#include <functional>

#include "runtime/devices/cpu/gemm/driver.h"
#include "runtime/devices/cpu/gemm/epilogue.h"

namespace mxflow::runtime::cpu {

// The output is `batches` matrices of `rows` rows each. Each of its rows is made from `taps` runs of the input, which
// together are as long as the weights are deep. Group g reads each run g times its length further on.
struct Product {
  WeightShape weights;
  int64_t rows = 0;
  int64_t taps = 1;
  int64_t batches = 1;
  // Unpacked weights may hold several matrices. This has the one that each batch uses, or is empty if there is one.
  dfp::Ints matrix_of_batch;

  // Writes pointers[tap * rows.size() + i] for each tap of each row rows.begin + i, where rows count through all
  // batches. It may assemble runs in `patches`, which has room for `patch_floats`.
  std::function<void(const Buffers&, Range rows, const float** pointers, float* patches)> find_inputs;
  int64_t patch_floats = 0;
  // With one tap and one group, the run may be scattered. This then has the place of each element, from the pointer.
  dfp::Ints places;
};

// Of all rows of input 0, which has that type, by one matrix.
Product product_of_rows(const dfp::TensorType& x, const WeightShape& weights);

// The weights are input 1. Unless the target has them packed, that is done anew in each frame. The kernel's name
// is only an ending.
Kernel make_product(Product product, Epilogue epilogue, const Target& target);

}  // namespace mxflow::runtime::cpu
