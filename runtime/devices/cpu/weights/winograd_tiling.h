// Whether Winograd's convolution pays for a layer, and with which tiles.
#pragma once

#include <optional>

#include "runtime/devices/cpu/weights/packed_weights.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

// A tile is a line of inputs along x, or a square of them along y and x. Its transform has as many points, and each
// point takes one matrix product. The window's taps along z stay as they are, and add to the products' depth.
struct Tiling {
  int64_t size = 0;    // Inputs along a side.
  int64_t kernel = 0;  // Taps along a side.
  bool is_square = false;
  int64_t planes = 1;  // Taps along z.
  // Whether the weights are transformed for each block of tiles, from narrow ones, and so take no more memory.
  bool is_on_the_fly = false;

  int64_t outputs() const { return size - kernel + 1; }  // Along a side.
  int64_t points() const { return is_square ? size * size : size; }
  int64_t taps() const { return is_square ? kernel * kernel : kernel; }
  WeightShape transformed(const WeightShape& weights) const {
    return {weights.depth / taps() * points(), weights.groups, weights.columns};
  }

  auto operator<=>(const Tiling&) const = default;
};

// The tiles along one axis. With a dilation of d, a tile takes every d-th output, and d tiles interleave.
class TileAxis {
 public:
  TileAxis(const dfp::WindowAxis& axis, int64_t outputs);

  int64_t count() const { return count_; }
  int64_t first_output(int64_t tile) const { return tile / dilation_ * dilation_ * outputs_ + tile % dilation_; }
  // How many outputs the tile that starts there has.
  int64_t outputs_from(int64_t first) const {
    return first + (outputs_ - 1) * dilation_ < total_ ? outputs_ : divide_up(total_ - first, dilation_);
  }

 private:
  int64_t total_;
  int64_t outputs_;
  int64_t dilation_;
  int64_t count_;
};

// An estimate, as that of `product_cycles`.
double winograd_cycles(const Volume& volume, int64_t batch, const WeightShape& weights, const Tiling& tiling,
                       const Kernels& kernels);

// Nothing where the plain convolution is estimated to be as fast, or is the only way. If the window
// allows tiles of `wanted_size`, it gives those.
std::optional<Tiling> choose_tiling(const Volume& volume, int64_t batch, const WeightShape& weights,
                                    const Kernels& kernels, bool has_narrow_weights = false, int64_t wanted_size = 0);

}  // namespace mxflow::runtime::cpu
