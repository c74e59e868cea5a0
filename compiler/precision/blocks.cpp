// Rounding a float32 matrix to levels that have a scale for each block.
#include "compiler/precision/blocks.h"

namespace mxflow::precision {
namespace {

// Where a column's greatest scale is below this, float16 would lose its digits.
constexpr double kLeastHalfScale = 0x1p-14;
constexpr double kGreatestHalf = 65504;

// From -middle to middle - 1. Adding 1.5 * 2^23 rounds without a call.
float level_of(float steps, float middle) {
  constexpr float kRounder = 0x1.8p23F;
  return (std::min(std::max(steps, -middle), middle - 1) + kRounder) - kRounder;
}

// The negative side has a level more, so the scale's sign puts the greatest weight there. Few levels gain by trying
// some places for it, and each try ends with the scale that fits its levels best.
double best_scale(std::span<const float> block, float middle) {
  const float peak = std::ranges::max(block, {}, [](float weight) { return std::abs(weight); });
  if (!std::isnormal(peak)) return 0;
  if (middle > 8) return peak / (1.0 - middle);
  double best = 0;
  double most_explained = 0;
  for (const float place : {7.0F, 7.4F, 7.7F, 8.0F, 8.3F, 8.7F, 9.2F}) {
    float products = 0;
    float squares = 0;
    for (const float weight : block) {
      const float steps = weight / peak * -place;
      const float level = level_of(steps, middle);
      products += level * steps;
      squares += level * level;
    }
    const double explained = double{products} * products / (squares * place * place);
    if (explained <= most_explained) continue;
    most_explained = explained;
    best = double{peak} / -place * products / squares;
  }
  return best;
}

}  // namespace

ir::BlockedMatrix to_blocks(const Tensor& matrix, int64_t depth_axis, int64_t bits, RoundingError& error) {
  const dfp::PackedMatrix format{.block_size = bits == 4 ? 32 : 128, .bits = bits};
  const auto middle = static_cast<float>(format.usual_zero_point());
  const int64_t depth = matrix.shape()[depth_axis];
  const int64_t columns = matrix.shape()[1 - depth_axis];
  const auto weight_at = [&, weights = matrix.elements<float>().data()](int64_t row, int64_t column) {
    return weights[depth_axis == 0 ? row * columns + column : column * depth + row];
  };
  std::vector<double> scales;
  std::vector<float> block;
  std::vector<double> greatest(columns);
  for (int64_t top = 0; top < depth; top += format.block_size) {
    dfp::LimitScope::check_time();
    block.resize(std::min(format.block_size, depth - top));
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t i = 0; i < std::ssize(block); ++i) block[i] = weight_at(top + i, column);
      greatest[column] = std::max(greatest[column], std::abs(scales.emplace_back(best_scale(block, middle))));
    }
  }
  const bool fits_half = std::ranges::all_of(
      greatest, [](double scale) { return scale == 0 || (scale >= kLeastHalfScale && scale <= kGreatestHalf); });
  for (double& scale : scales) scale = fits_half ? static_cast<double>(dfp::Float16(scale)) : static_cast<float>(scale);
  Tensor levels = format.pack(depth, columns, [&](int64_t row, int64_t column) {
    const auto scale = static_cast<float>(scales[row / format.block_size * columns + column]);
    const float level = scale != 0 ? level_of(weight_at(row, column) / scale, middle) : 0;
    error.add(weight_at(row, column), double{level} * scale);
    return static_cast<int>(level + middle);
  });
  return {format, std::move(levels), columns, scales};
}

}  // namespace mxflow::precision
