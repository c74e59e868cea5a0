// The kernels, built for one device and one choice of sizes.
#pragma once

#include <array>
#include <optional>

#include "runtime/devices/calls.h"
#include "runtime/devices/gpu/launch.h"

namespace mxflow::runtime::gpu {

// The macros of product.cl.
struct Tile {
  int rows = 1;
  int vectors = 1;
  int group_rows = 1;
  int group_columns = 1;
  int depth = 0;

  int items() const { return group_rows * group_columns; }
  bool operator==(const Tile&) const = default;
};

struct Tuning {
  int lanes = 4;          // 4, 8 or 16.
  int group_items = 64;   // For all kernels but the products. A power of 2.
  bool has_teams = true;  // Whether several work-items share a line that is reduced.
  Tile tile;
  bool sums_in_half = false;  // Whether a product with weights in half also computes in half.
};

// Besides the usual tile, there is one for few columns and one for few rows.
enum class TileShape { kUsual, kTall, kFlat };
Tile tile_of(const Tuning& tuning, TileShape shape);

// The texts of all the programs.
std::vector<std::string> sources_of(std::string_view device, const Tuning& tuning, bool with_half = false);

// Immutable once built, and for any thread.
class Programs {
 public:
  // Builds nothing yet.
  Programs(const Backend& backend, const Tuning& tuning) : backend(backend), tuning(tuning) {}

  void build_product(TileShape shape, bool in_half);
  void build_others();
  // All that any model and any shape may need in float32.
  void build_all();
  // Adds the products in half precision. If it throws, float32 works all the same.
  void build_half();

  // These two give launches without arguments: of a kernel other than `product`, for that many work-groups or items.
  Launch for_groups(std::string_view kernel, int64_t groups) const {
    return {{others_.get(), kernel, groups, tuning.group_items}};
  }
  Launch for_items(std::string_view kernel, int64_t items) const {
    return for_groups(kernel, divide_up(items, tuning.group_items));
  }
  // And of `product`, with the tile that suits those sizes.
  Launch for_product(int64_t slices, int64_t rows, int64_t columns, bool in_half) const;

  int64_t vectors_in(int64_t columns) const { return divide_up(columns, tuning.lanes); }
  // The largest work-group that all of the other kernels can have.
  int64_t most_group_items() const;

  const Backend& backend;
  Tuning tuning;

 private:
  // From the disk cache if it is there.
  std::unique_ptr<Module> build(const std::string& source) const;

  std::array<std::array<std::unique_ptr<Module>, 3>, 2> products_;  // In float and in half, by shape.
  std::unique_ptr<Module> others_;
};

}  // namespace mxflow::runtime::gpu
