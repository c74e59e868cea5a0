// Blocking and threading around the register-tile kernel.
#include "runtime/devices/cpu/gemm/product.h"

namespace mxflow::runtime::cpu {
namespace {

// With fewer tiles in a block the weights could not be fetched from memory in time, and more gain nothing.
constexpr int64_t kFewestTiles = 8;
constexpr int64_t kMostTiles = 16;
// Weights that are unpacked for each block should stay in the first-level cache.
constexpr int64_t kUnpackedRows = 64;

// A unit of work is a block of rows times a run of panels. For each panel it goes through the weights' depth in chunks,
// and runs all of its rows over one chunk before the next.
struct Blocking {
  int64_t tiles;       // In each batch.
  int64_t row_blocks;  // In each batch.
  int64_t most_rows;   // In a block.
  int64_t column_blocks;
  int64_t chunk_taps;   // A chunk is several whole taps...
  int64_t chunk_depth;  // ...or part of one.
};

// At two multiply-adds of a vector in each cycle.
double cycles_of(const Product& product, const PanelLayout& layout, const Kernels& kernels) {
  return static_cast<double>(product.batches * product.rows) * static_cast<double>(layout.floats()) /
         static_cast<double>(2 * kernels.lanes);
}

Blocking choose_blocking(const Product& product, const PanelLayout& layout, const Target& target) {
  constexpr int64_t kFloatBytes = sizeof(float);
  const Kernels& kernels = target.kernels;
  const int64_t run = product.weights.depth / product.taps;
  Blocking blocking{.tiles = divide_up(product.rows, kernels.tile_rows)};

  // A block reads its input again for each panel, so that should fit half of the second-level cache.
  const int64_t tiles =
      std::clamp(target.level2_bytes / 2 / (kernels.tile_rows * run * kFloatBytes), kFewestTiles, kMostTiles);
  blocking.row_blocks = std::max<int64_t>(1, (blocking.tiles + tiles / 2) / tiles);
  blocking.most_rows = divide_up(blocking.tiles, blocking.row_blocks) * kernels.tile_rows;
  const int64_t tasks = task_count(cycles_of(product, layout, kernels), target.threads);
  blocking.column_blocks = std::min(layout.panels(), divide_up(tasks, product.batches * blocking.row_blocks));

  // The chunk in use and the one being fetched take a quarter of that cache. The tile reads weights slowly enough
  // that fitting them into the first level does not pay for the extra passes over the output.
  int64_t chunk = std::max<int64_t>(64, target.level2_bytes / 8 / (kernels.panel_width * kFloatBytes));
  if (product.unpack_weights) chunk = kUnpackedRows;
  blocking.chunk_taps = divide_up(product.taps, divide_up(product.taps, std::max<int64_t>(1, chunk / run)));
  blocking.chunk_depth = std::min(run, round_up(divide_up(run, divide_up(run, chunk)), 4));
  return blocking;
}

class ProductKernel {
 public:
  ProductKernel(Product product, Epilogue epilogue, const Target& target, Kernel& kernel)
      : product_(std::move(product)),
        epilogue_(std::move(epilogue)),
        kernels_(target.kernels),
        layout_(product_.weights, kernels_),
        blocking_(choose_blocking(product_, layout_, target)),
        weights_(target.weights != nullptr ? target.weights->panels() : nullptr),
        matrices_(product_.matrix_of_batch.empty() ? 1 : product_.matrix_of_batch.back() + 1),
        packing_(matrices_ * layout_.panels(), static_cast<double>(matrices_ * layout_.floats()), target.threads),
        packed_(kernel, packs() ? matrices_ * layout_.floats() : 0, 1),
        unpacked_(kernel, product_.unpack_weights ? kUnpackedRows * kernels_.panel_width : 0, target.threads),
        pointers_(kernel, blocking_.most_rows * product_.taps, target.threads),
        patches_(kernel, product_.patch_floats, target.threads),
        units_(product_.batches * blocking_.row_blocks * blocking_.column_blocks,
               cycles_of(product_, layout_, kernels_), target.threads) {}

  void operator()(const Buffers& buffers) const {
    if (packs()) packing_.run(buffers, [&](Range panels, int) { pack(buffers, panels); });
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(buffers, unit, thread);
    });
  }

 private:
  bool packs() const { return weights_ == nullptr && !product_.unpack_weights; }

  void pack(const Buffers& buffers, Range panels) const {
    const WeightShape& shape = product_.weights;
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const int64_t matrix = index / layout_.panels();
      const int64_t panel = index % layout_.panels();
      layout_.pack(buffers.input<float>(1) + matrix * shape.depth * shape.groups * shape.columns, {panel, panel + 1},
                   packed_.in(buffers, 0) + matrix * layout_.floats());
    }
  }

  void run_unit(const Buffers& buffers, int64_t unit, int thread) const {
    const int64_t row_block = unit / blocking_.column_blocks;
    const int64_t batch = row_block / blocking_.row_blocks;
    const Range tiles = part_of(blocking_.tiles, blocking_.row_blocks, row_block % blocking_.row_blocks);
    const Range rows{batch * product_.rows + part_of(product_.rows, blocking_.tiles, tiles.begin).begin,
                     batch * product_.rows + part_of(product_.rows, blocking_.tiles, tiles.end).begin};
    const Range panels = part_of(layout_.panels(), blocking_.column_blocks, unit % blocking_.column_blocks);

    const float** pointers = pointers_.in(buffers, thread);
    product_.find_inputs(buffers, rows, pointers, patches_.in(buffers, thread));
    const float* weights = weights_ != nullptr ? weights_ : packed_.in(buffers, 0);
    if (!product_.matrix_of_batch.empty()) weights += product_.matrix_of_batch[batch] * layout_.floats();

    Range columns{layout_.panel(panels.begin).column};
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const PanelLayout::Panel panel = layout_.panel(index);
      run_panel(buffers, rows, pointers, panel, product_.unpack_weights ? nullptr : weights + panel.offset, thread);
      columns.end = panel.column + panel.columns;
    }
    epilogue_.finish(buffers, rows, columns);
  }

  void run_panel(const Buffers& buffers, Range rows, const float* const* pointers, const PanelLayout::Panel& panel,
                 const float* weights, int thread) const {
    const int64_t stride = product_.weights.groups * product_.weights.columns;
    const int64_t run = product_.weights.depth / product_.taps;
    const int64_t corner = rows.begin * stride + panel.column;
    const float* bias = epilogue_.bias(buffers);
    GemmBlock block{.rows = rows.size(),
                    .columns = panel.columns,
                    .tap_stride = rows.size(),
                    .weights = weights,
                    .output = buffers.output<float>() + corner,
                    .output_stride = stride,
                    .start = bias != nullptr ? bias + panel.column : nullptr};
    for (int64_t tap = 0; tap < product_.taps; tap += blocking_.chunk_taps) {
      for (int64_t k = 0; k < run; k += blocking_.chunk_depth) {
        block.taps = std::min(blocking_.chunk_taps, product_.taps - tap);
        block.depth = std::min(blocking_.chunk_depth, run - k);
        block.inputs = pointers + tap * rows.size();
        if (product_.unpack_weights) {
          product_.unpack_weights(buffers, panel, {k, k + block.depth}, unpacked_.in(buffers, thread));
          block.weights = unpacked_.in(buffers, thread);
        }
        if (product_.places.empty()) {
          block.input_offset = panel.group * run + k;
        } else {
          block.places = &product_.places[k];
        }
        if (tap + block.taps == product_.taps && k + block.depth == run) {
          const float* residual = epilogue_.residual(buffers);
          block.residual = residual != nullptr ? residual + corner : nullptr;
          block.clamp = epilogue_.clamp();
        }
        (product_.weights.by_column ? kernels_.dots : kernels_.gemm)(block);
        block.weights += block.taps * block.depth * panel.width;
        block.start = block.output;
        block.start_stride = stride;
      }
    }
  }

  Product product_;
  Epilogue epilogue_;
  const Kernels& kernels_;
  PanelLayout layout_;
  Blocking blocking_;
  const float* weights_;
  int64_t matrices_;
  Tasks packing_;
  ThreadScratch<float> packed_;
  ThreadScratch<float> unpacked_;
  ThreadScratch<const float*> pointers_;
  ThreadScratch<float> patches_;
  Tasks units_;
};

}  // namespace

// The number of blocks is rounded to the nearest.
int64_t most_block_rows(const Kernels& kernels) { return kMostTiles * 3 / 2 * kernels.tile_rows; }

Kernel make_product(Product product, Epilogue epilogue, const Target& target) {
  Kernel kernel;
  kernel.run = ProductKernel(std::move(product), std::move(epilogue), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
