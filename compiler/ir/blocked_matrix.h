// Giving a quantised matrix the operands that dfp::PackedMatrix describes.
#pragma once

#include "dfp-format/core/ops/packed.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

struct BlockedMatrix {
  // The two lists are [blocks, columns], and get the smallest types that hold them. No zero points are the usual ones.
  BlockedMatrix(const dfp::PackedMatrix& format, Tensor weights, int64_t columns, std::span<const double> scales,
                std::span<const double> zero_points = {});

  // `first`, and then the matrix's own as new constants.
  Values operands_after(Value* first, Graph& graph) const;

  dfp::PackedMatrix format;
  std::vector<dfp::TensorPtr> tensors;
};

// A matrix of that many rows, column by column.
std::vector<double> transposed(std::span<const double> matrix, int64_t rows);

}  // namespace mxflow::ir
