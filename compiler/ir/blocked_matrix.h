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

// A matrix of levels that is stored column by column.
struct LevelColumns {
  const uint8_t* bytes;
  int64_t stride;      // In bytes, from one column to the next.
  int64_t bits;        // That a level takes. The first in a byte has its low bits.
  uint8_t offset = 0;  // To be added to levels that take a byte each.
};

// What `format.pack` gives for them, but faster. Nothing unless it packs 4 bits, and both sizes are multiples of 32.
std::optional<Tensor> pack_by_tiles(const dfp::PackedMatrix& format, int64_t depth, int64_t columns,
                                    const LevelColumns& levels);

// A matrix of that many rows, column by column.
std::vector<double> transposed(std::span<const double> matrix, int64_t rows);
std::vector<double> transposed(const Tensor& matrix, int64_t rows);

}  // namespace mxflow::ir
