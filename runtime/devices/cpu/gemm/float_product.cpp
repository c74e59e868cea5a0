// Products of float32 activations, by weights that are floats or are widened to them.
#include "runtime/devices/cpu/gemm/float_product.h"

#include "runtime/devices/cpu/gemm/paired_product.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// Up to so many rows each widen the weights in registers. More share weights that are widened into memory.
constexpr int64_t kMostLoneRows = 3;

// The chunk in use and the one being fetched take a quarter of the second-level cache. The tile reads weights slowly
// enough that fitting them into the first level does not pay for the extra passes over the output.
int64_t chunk_rows(const Target& target) {
  return round_up(std::max<int64_t>(64, target.level2_bytes / 8 / (target.kernels.panel_width * kFloatBytes)), kSpan);
}

// For each panel it goes through the weights' depth in chunks, and runs all of a block's rows over one chunk before the
// next. A chunk is several whole taps, or part of one.
class FloatMultiplier final : public Multiplier {
 public:
  FloatMultiplier(Product product, Epilogue epilogue, const Target& target, Kernel& kernel)
      : product_(std::move(product)),
        epilogue_(std::move(epilogue)),
        kernels_(target.kernels),
        narrow_kernels_(target.narrow_kernels),
        narrow_(target.narrow != nullptr ? std::optional(*target.narrow) : std::nullopt),
        layout_(product_.weights, kernels_),
        run_(product_.weights.depth / product_.taps),
        packs_(!target.has_packed_weights()),
        matrices_(product_.matrix_of_batch.empty() ? 1 : product_.matrix_of_batch.back() + 1),
        packing_(matrices_ * layout_.panels(), static_cast<double>(matrices_ * layout_.floats()), target.threads),
        packed_(kernel, packs_ ? matrices_ * layout_.floats() : 0, 1),
        widened_(
            kernel,
            narrow_ ? (std::min(chunk_rows(target), narrow_->depth) + 2 * kMostWordRows) * kernels_.panel_width : 0,
            target.threads),
        patches_(kernel, product_.patch_floats, target.threads) {
    const int64_t chunk = chunk_rows(target);
    chunk_taps_ = divide_up(product_.taps, divide_up(product_.taps, std::max<int64_t>(1, chunk / run_)));
    chunk_depth_ = std::min(run_, round_up(divide_up(run_, divide_up(run_, chunk)), narrow_ ? kSpan : 4));
  }

  void prepare(const Buffers& buffers) const override {
    if (packs_) packing_.run(buffers, [&](Range panels, int) { pack(buffers, panels); });
  }

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    product_.find_inputs(buffers, block.rows, block.pointers<float>(), patches_.in(buffers, block.thread));
  }

  void multiply(const Buffers& buffers, const RowBlock& rows, const PanelLayout::Panel& panel) const override {
    const std::byte* narrow =
        narrow_ ? panel_at(*narrow_, buffers.inputs[1], panel.column, kernels_.panel_width) : nullptr;
    if (narrow_ && rows.rows.size() <= kMostLoneRows && product_.taps == 1 && product_.places.empty()) {
      return multiply_lone_rows(buffers, rows, panel, narrow);
    }
    const PanelOutput to = epilogue_.output_of(buffers, rows.rows, {panel.column, panel.column + panel.columns});
    GemmBlock block{.rows = rows.rows.size(),
                    .columns = panel.columns,
                    .tap_stride = rows.rows.size(),
                    .weights = narrow_ ? nullptr : panels_of(buffers, rows.batch) + panel.offset,
                    .output = to.output,
                    .output_stride = to.stride,
                    .start = to.bias};
    for (int64_t tap = 0; tap < product_.taps; tap += chunk_taps_) {
      for (int64_t k = 0; k < run_; k += chunk_depth_) {
        block.taps = std::min(chunk_taps_, product_.taps - tap);
        block.depth = std::min(chunk_depth_, run_ - k);
        block.inputs = rows.pointers<float>() + tap * block.rows;
        if (narrow_) {
          const Range part{tap * run_ + k, tap * run_ + k + block.taps * block.depth};
          float* widened = widened_.in(buffers, rows.thread) + kMostWordRows * kernels_.panel_width;
          narrow_kernels_.of(narrow_->coding).widen(*narrow_, narrow, part.begin, part.end, panel.width, widened);
          block.weights = widened;
          block.upcoming = rows_after(*narrow_, narrow, part, kernels_.panel_width);
        }
        if (product_.places.empty()) {
          block.input_offset = panel.group * run_ + k;
        } else {
          block.places = &product_.places[k];
        }
        if (tap + block.taps == product_.taps && k + block.depth == run_) {
          block.residual = to.residual;
          block.clamp = to.clamp;
        }
        (product_.weights.by_column ? kernels_.dots : kernels_.gemm)(block);
        block.weights += block.taps * block.depth * panel.width;
        block.start = block.output;
        block.start_stride = to.stride;
      }
    }
  }

  void finish(const Buffers& buffers, const RowBlock& block, Range columns) const override {
    epilogue_.finish(buffers, block.rows, columns);
  }

 private:
  void multiply_lone_rows(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel,
                          const std::byte* weights) const {
    float* sums = widened_.in(buffers, block.thread);
    for (int64_t i = 0; i < block.rows.size(); ++i) {
      narrow_kernels_.of(narrow_->coding)
          .multiply_row(*narrow_, weights, block.pointers<float>()[i], sums + i * kernels_.panel_width);
    }
    narrow_kernels_.finish(sums,
                           epilogue_.output_of(buffers, block.rows, {panel.column, panel.column + panel.columns}));
  }

  const float* panels_of(const Buffers& buffers, int64_t batch) const {
    if (!packs_) return buffers.input<float>(1);
    return packed_.in(buffers, 0) +
           (product_.matrix_of_batch.empty() ? 0 : product_.matrix_of_batch[batch]) * layout_.floats();
  }

  void pack(const Buffers& buffers, Range panels) const {
    const WeightShape& shape = product_.weights;
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const int64_t matrix = index / layout_.panels();
      const int64_t panel = index % layout_.panels();
      layout_.pack(buffers.input<float>(1) + matrix * shape.depth * shape.groups * shape.columns, {panel, panel + 1},
                   packed_.in(buffers, 0) + matrix * layout_.floats());
    }
  }

  Product product_;
  Epilogue epilogue_;
  const Kernels& kernels_;
  const NarrowKernels& narrow_kernels_;
  std::optional<NarrowMatrix> narrow_;
  PanelLayout layout_;
  int64_t run_;
  int64_t chunk_taps_;
  int64_t chunk_depth_;
  bool packs_;
  int64_t matrices_;
  Tasks packing_;
  ThreadScratch<float> packed_;
  ThreadScratch<float> widened_;
  ThreadScratch<float> patches_;
};

}  // namespace

Product product_of_rows(const dfp::TensorType& x, const WeightShape& weights) {
  return {.weights = weights,
          .rows = x.element_count() / weights.depth,
          .find_inputs = [depth = weights.depth](const Buffers& buffers, Range rows, const float** pointers, float*) {
            for (int64_t row = rows.begin; row < rows.end; ++row) *pointers++ = buffers.input<float>(0) + row * depth;
          }};
}

Kernel make_product(Product product, Epilogue epilogue, const Target& target) {
  const bool is_paired = target.pairs != nullptr;
  Grid grid{product.weights, product.rows, product.batches, product.taps,
            product.weights.depth / (is_paired ? 1 : product.taps) * kFloatBytes};
  grid.copies_rows = is_paired;
  Kernel kernel{.name = is_paired ? " in pairs" : ""};
  drive(grid,
        is_paired ? make_paired_multiplier(std::move(product), std::move(epilogue), target, kernel)
                  : std::make_shared<FloatMultiplier>(std::move(product), std::move(epilogue), target, kernel),
        target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
