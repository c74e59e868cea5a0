// Giving a quantised matrix the operands that dfp::PackedMatrix describes.
#include "compiler/ir/blocked_matrix.h"

#include <cstring>

namespace mxflow::ir {
namespace {

template <class T>
std::vector<double> by_columns(std::span<const T> matrix, int64_t rows) {
  constexpr int64_t kBandRows = 32;  // Their lines stay in the cache.
  std::vector<double> result(matrix.size());
  const int64_t columns = std::ssize(matrix) / rows;
  for (int64_t band = 0; band < rows; band += kBandRows) {
    const int64_t end = std::min(rows, band + kBandRows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = band; row < end; ++row) {
        result[column * rows + row] = static_cast<double>(matrix[row * columns + column]);
      }
    }
  }
  return result;
}

template <class Small>
dfp::TensorPtr in_smallest_type(ElementType small, const Ints& shape, std::span<const double> values) {
  Tensor tensor = dfp::tensor_from_doubles(small, shape, values);
  const bool is_exact =
      std::ranges::equal(tensor.elements<Small>(), values, {}, [](Small value) { return static_cast<double>(value); });
  return dfp::share(is_exact ? std::move(tensor) : dfp::tensor_from_doubles(ElementType::kFloat32, shape, values));
}

// A strip's row at 4 bits.
constexpr int64_t kLineBytes = dfp::PackedMatrix::kStripColumns / 2;
using Line = uint8_t __attribute__((vector_size(kLineBytes)));
using Tile = std::array<Line, kLineBytes>;

Line load_line(const uint8_t* bytes) {
  Line line;
  std::memcpy(&line, bytes, sizeof line);
  return line;
}

void store_transposed(Tile tile, uint8_t* target, int64_t stride) {
#pragma GCC unroll 4
  for (int64_t run = 1; run < kLineBytes; run *= 2) {
    Tile mixed;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLineBytes / 2; ++i) {
      const Line a = tile[i];
      const Line b = tile[kLineBytes / 2 + i];
      mixed[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      mixed[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
    tile = mixed;
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLineBytes; ++i) std::memcpy(target + i * stride, &tile[i], kLineBytes);
}

}  // namespace

BlockedMatrix::BlockedMatrix(const dfp::PackedMatrix& format, Tensor weights, int64_t columns,
                             std::span<const double> scales, std::span<const double> zero_points)
    : format(format) {
  const Ints shape{std::ssize(scales) / columns, columns};
  tensors = {dfp::share(std::move(weights)), in_smallest_type<dfp::Float16>(ElementType::kFloat16, shape, scales)};
  if (std::ranges::any_of(zero_points, [&](double point) { return point != format.usual_zero_point(); })) {
    tensors.push_back(in_smallest_type<uint8_t>(ElementType::kUint8, shape, zero_points));
  }
}

Values BlockedMatrix::operands_after(Value* first, Graph& graph) const {
  Values operands{first};
  for (const dfp::TensorPtr& tensor : tensors) operands.push_back(graph.add_constant(tensor));
  return operands;
}

std::optional<Tensor> pack_by_tiles(const dfp::PackedMatrix& format, int64_t depth, int64_t columns,
                                    const LevelColumns& levels) {
  constexpr int64_t kStrip = dfp::PackedMatrix::kStripColumns;
  if (format.bits != 4 || levels.bits < 4 || depth % kStrip != 0 || columns % kStrip != 0) return std::nullopt;
  Tensor weights(ElementType::kUint8, Ints{columns / kStrip, depth, kLineBytes});
  uint8_t* target = weights.elements<uint8_t>().data();
  const int64_t per_byte = 8 / levels.bits;
  for (int64_t strip = 0; strip < columns; strip += kStrip) {
    for (int64_t byte = 0; byte < depth / per_byte; byte += kLineBytes, target += per_byte * sizeof(Tile)) {
      Tile lows;
      Tile highs;
      for (int64_t i = 0; i < kLineBytes; ++i) {
        const Line left = load_line(levels.bytes + (strip + i) * levels.stride + byte) + levels.offset;
        const Line right = load_line(levels.bytes + (strip + kLineBytes + i) * levels.stride + byte) + levels.offset;
        lows[i] = (left & 0x0f) | right << 4;
        highs[i] = left >> 4 | (right & 0xf0);
      }
      store_transposed(lows, target, per_byte * kLineBytes);
      if (per_byte == 2) store_transposed(highs, target + kLineBytes, per_byte * kLineBytes);
    }
  }
  return weights;
}

std::vector<double> transposed(std::span<const double> matrix, int64_t rows) { return by_columns(matrix, rows); }

std::vector<double> transposed(const Tensor& matrix, int64_t rows) {
  return dfp::visit_type(matrix.type(),
                         [&]<class T>(std::type_identity<T>) { return by_columns(matrix.elements<T>(), rows); });
}

}  // namespace mxflow::ir
