// Whether Winograd's convolution pays for a layer, and with which tiles.
#include "runtime/devices/cpu/weights/winograd_tiling.h"

#include <cmath>

#include "runtime/devices/cpu/weights/product_cycles.h"

namespace mxflow::runtime::cpu {
namespace {

// Measured on Zen 3, in cycles for one vector at each point, of an input or of a product.
constexpr double kSquareTransform = 2.6;
constexpr double kLineTransform = 2.2;
// Measured on Zen 5, likewise for weights.
constexpr double kWeightTransform = 3;
// About so many tiles make a block, for which weights are transformed anew.
constexpr double kBlockTiles = 32;
// Weights that are transformed on the fly may cost this much time for the memory that they save.
constexpr double kThrift = 1.05;

// As if they were halves.
int64_t narrow_floats(const WeightShape& weights, const Kernels& kernels) {
  return PanelLayout(weights, kernels).floats() / 2;
}

}  // namespace

double winograd_cycles(const Volume& volume, int64_t batch, const WeightShape& weights, const Tiling& tiling,
                       const Kernels& kernels) {
  const auto tiles = static_cast<double>(batch * volume.z.output * TileAxis(volume.x, tiling.outputs()).count() *
                                         TileAxis(volume.y, tiling.is_square ? tiling.outputs() : 1).count());
  const int64_t vectors = divide_up(weights.groups * weights.depth / volume.taps(), kernels.lanes) +
                          weights.groups * divide_up(weights.columns, kernels.lanes);
  const double transforms =
      tiles * static_cast<double>(tiling.points() * vectors) * (tiling.is_square ? kSquareTransform : kLineTransform);
  const WeightShape transformed = tiling.transformed(weights);
  if (!tiling.is_on_the_fly) return transforms + product_cycles(tiles, transformed, tiling.points(), kernels);
  const auto steps = static_cast<double>(transformed.depth * divide_up(weights.columns, kernels.lanes));
  const double arithmetic = arithmetic_cycles(tiles, transformed, tiling.points(), kernels) +
                            std::ceil(tiles / kBlockTiles) * steps * kWeightTransform;
  return transforms + with_fetching(arithmetic, narrow_floats(weights, kernels));
}

TileAxis::TileAxis(const dfp::WindowAxis& axis, int64_t outputs)
    : total_(axis.output), outputs_(outputs), dilation_(outputs > 1 ? axis.dilation : 1) {
  const int64_t span = outputs * dilation_;
  count_ = total_ / span * dilation_ + std::min(dilation_, total_ % span);
}

std::optional<Tiling> choose_tiling(const Volume& volume, int64_t batch, const WeightShape& weights,
                                    const Kernels& kernels, bool has_narrow_weights, int64_t wanted_size) {
  const bool is_square = volume.y.kernel == volume.x.kernel && volume.y.stride == 1;
  const bool has_small_groups = weights.groups > 1 && weights.columns <= kernels.lanes;
  if (has_small_groups || weights.by_column || volume.x.stride > 1 || volume.x.kernel < 2 ||
      (!is_square && volume.y.kernel > 1)) {
    return std::nullopt;
  }
  const auto pixels = static_cast<double>(batch * volume.z.output * volume.y.output * volume.x.output);
  // The estimates are rough, and the plain way is more exact and needs less memory.
  double least = 0.9 * (has_narrow_weights ? with_fetching(arithmetic_cycles(pixels, weights, 1, kernels),
                                                           narrow_floats(weights, kernels))
                                           : product_cycles(pixels, weights, 1, kernels));
  std::optional<Tiling> best;
  // A word of bytes has four channels. Vectors of four floats take longer to transform than to fetch.
  const bool may_fly = has_narrow_weights && is_square && volume.x.kernel == 3 && volume.z.kernel == 1 &&
                       weights.depth / volume.taps() % 4 == 0 && kernels.lanes > 4;
  // Larger tiles would multiply rounding errors by more than 15.
  Range sizes = is_square ? Range{4, 8} : Range{6, 12};
  if (wanted_size >= sizes.begin && wanted_size < sizes.end && wanted_size > volume.x.kernel) {
    sizes = {wanted_size, wanted_size + 2};
    least = INFINITY;
  }
  for (int64_t size = sizes.begin; size < sizes.end; size += 2) {
    for (const bool is_on_the_fly : {false, true}) {
      const Tiling tiling{size, volume.x.kernel, is_square, volume.z.kernel, is_on_the_fly};
      if (tiling.outputs() < 2 || (is_on_the_fly && !may_fly)) continue;
      const double cycles = winograd_cycles(volume, batch, weights, tiling, kernels) / (is_on_the_fly ? kThrift : 1);
      if (cycles < least) {
        least = cycles;
        best = tiling;
      }
    }
  }
  return best;
}

}  // namespace mxflow::runtime::cpu
