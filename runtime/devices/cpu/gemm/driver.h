// Blocking and threading around the register tiles, for every product and every format of weights.
#pragma once

#include <memory>

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// The output is `batches` matrices of `rows` rows each.
struct Grid {
  WeightShape weights;  // In steps of four bytes, whatever those hold.
  int64_t rows = 0;
  int64_t batches = 1;
  int64_t pointers_per_row = 1;
  int64_t run_bytes = 0;  // What a row reads behind one pointer, again for each panel.
  // Whether a panel's sums go to a work area of kMostTiles whole tiles, and from there to the output. The list of
  // pointers then has room to the end of the last tile.
  bool has_work_area = false;
  // With a work area: the blocks are cut for AMX's taller tiles. None then has fewer rows than one of those.
  bool is_for_amx = false;
  // Whether listing a block copies its rows, which each thread that takes part in the block must then do.
  bool copies_rows = false;
};

// A panel's sums then fill most of the first-level cache, and more gain nothing.
inline constexpr int64_t kMostTiles = 16;

// No block has more.
int64_t most_block_rows(const Kernels& kernels);

// Some rows of one batch, which one thread multiplies by a run of panels.
struct RowBlock {
  int64_t batch = 0;
  Range rows;  // They count through all batches.
  int thread = 0;
  void* list = nullptr;

  template <class T>
  const T** pointers() const {
    return static_cast<const T**>(list);
  }
};

// What a format of weights does for one shape. The driver calls these in their order.
class Multiplier {
 public:
  virtual ~Multiplier() = default;

  // Once in a frame, and may use all threads: prepares the activations, and weights that are not constant.
  virtual void prepare(const Buffers& /*buffers*/) const {}
  // Fills the block's list of pointers. A thread that goes on with the same block is not asked again.
  virtual void list_rows(const Buffers& buffers, const RowBlock& block) const = 0;
  virtual void multiply(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel) const = 0;
  // After the block's run of panels.
  virtual void finish(const Buffers& /*buffers*/, const RowBlock& /*block*/, Range /*columns*/) const {}
};

// Gives `kernel`, in which the multiplier has reserved its scratch, the rest of that and its `run`.
void drive(const Grid& grid, std::shared_ptr<const Multiplier> multiplier, const Target& target, Kernel& kernel);

}  // namespace mxflow::runtime::cpu
