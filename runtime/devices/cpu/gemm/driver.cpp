// Blocking and threading around the register tiles.
#include "runtime/devices/cpu/gemm/driver.h"

#include <utility>

namespace mxflow::runtime::cpu {
namespace {

// With fewer tiles in a block the weights could not be fetched from memory in time.
constexpr int64_t kFewestTiles = 8;
constexpr int64_t kFewestCopiedTiles = 5;  // Those are taller.
// What emptying the work area costs, in steps of depth.
constexpr int64_t kWorkAreaSteps = 8;

// A unit of work is a block of rows times a run of panels.
class Driver {
 public:
  Driver(const Grid& grid, std::shared_ptr<const Multiplier> multiplier, const Target& target, Kernel& kernel)
      : multiplier_(std::move(multiplier)),
        grid_(grid),
        layout_(grid.weights, target.kernels),
        tile_rows_(grid.is_for_amx ? kAmxRows : target.kernels.tile_rows),
        tiles_(divide_up(grid.rows, tile_rows_)),
        row_blocks_(count_row_blocks(target)),
        column_blocks_(std::min(layout_.panels(),
                                divide_up(task_count(cycles(target), target.threads), grid.batches * row_blocks_))),
        lists_(kernel,
               round_up(divide_up(tiles_, row_blocks_) * tile_rows_, target.kernels.tile_rows) * grid.pointers_per_row,
               target.threads),
        listed_(kernel, 1, target.threads),
        threads_(target.threads),
        units_(grid.batches * row_blocks_ * column_blocks_, cycles(target), target.threads) {}

  void operator()(const Buffers& buffers) const {
    multiplier_->prepare(buffers);
    for (int thread = 0; column_blocks_ > 1 && thread < threads_; ++thread) *listed_.in(buffers, thread) = -1;
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(buffers, unit, thread);
    });
  }

 private:
  // At two steps of a vector in each cycle.
  double cycles(const Target& target) const {
    const int64_t steps = layout_.floats() + (grid_.has_work_area ? kWorkAreaSteps * layout_.padded_columns() : 0);
    return static_cast<double>(grid_.batches * grid_.rows) * static_cast<double>(steps) /
           static_cast<double>(2 * target.kernels.lanes);
  }

  // In each batch.
  int64_t count_row_blocks(const Target& target) const {
    if (grid_.has_work_area) {
      // With as many blocks for each thread, none waits for the last one, and each keeps its rows from layer to layer.
      const int64_t blocks = divide_up(tiles_, kMostTiles * target.kernels.tile_rows / tile_rows_);
      return blocks >= target.threads ? std::min(tiles_, round_up(blocks, target.threads)) : blocks;
    }
    if (grid_.copies_rows) {
      // Threads that share a block would each copy it, so they get blocks of their own where there are enough rows.
      const int64_t tiles =
          std::clamp(target.level2_bytes / 4 / (tile_rows_ * grid_.run_bytes), kFewestCopiedTiles, kFewestTiles);
      const int64_t blocks = divide_up(tiles_, tiles);
      const int64_t even = round_up(blocks, target.threads);
      return tiles_ >= even * (kFewestCopiedTiles - 1) ? even : blocks;
    }
    // A block's input should fit half of the second-level cache.
    const int64_t tiles =
        std::clamp(target.level2_bytes / 2 / (tile_rows_ * grid_.run_bytes), kFewestTiles, kMostTiles);
    return std::max<int64_t>(1, (tiles_ + tiles / 2) / tiles);
  }

  // Where they can, all tiles share a shortfall, so that none is left with a row or two.
  int64_t first_row_of(int64_t tile) const {
    return grid_.has_work_area ? std::min(tile * tile_rows_, grid_.rows) : part_of(grid_.rows, tiles_, tile).begin;
  }

  void run_unit(const Buffers& buffers, int64_t unit, int thread) const {
    const int64_t row_block = unit / column_blocks_;
    const int64_t batch = row_block / row_blocks_;
    const Range tiles = part_of(tiles_, row_blocks_, row_block % row_blocks_);
    const RowBlock block{batch,
                         {batch * grid_.rows + first_row_of(tiles.begin), batch * grid_.rows + first_row_of(tiles.end)},
                         thread,
                         static_cast<void*>(lists_.in(buffers, thread))};
    if (column_blocks_ == 1 || std::exchange(*listed_.in(buffers, thread), row_block) != row_block) {
      multiplier_->list_rows(buffers, block);
    }
    const Range panels = part_of(layout_.panels(), column_blocks_, unit % column_blocks_);
    Range columns{layout_.panel(panels.begin).column};
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const PanelLayout::Panel panel = layout_.panel(index);
      multiplier_->multiply(buffers, block, panel);
      columns.end = panel.column + panel.columns;
    }
    multiplier_->finish(buffers, block, columns);
  }

  std::shared_ptr<const Multiplier> multiplier_;
  Grid grid_;
  PanelLayout layout_;
  int64_t tile_rows_;
  int64_t tiles_;  // These two are of each batch.
  int64_t row_blocks_;
  int64_t column_blocks_;
  ThreadScratch<const void*> lists_;
  ThreadScratch<int64_t> listed_;  // The block that each thread's list is of.
  int threads_;
  Tasks units_;
};

}  // namespace

// The number of blocks is rounded to the nearest.
int64_t most_block_rows(const Kernels& kernels) { return kMostTiles * 3 / 2 * kernels.tile_rows; }

void drive(const Grid& grid, std::shared_ptr<const Multiplier> multiplier, const Target& target, Kernel& kernel) {
  kernel.run = Driver(grid, std::move(multiplier), target, kernel);
}

}  // namespace mxflow::runtime::cpu
