// Products in integers, of narrow weights and float32 activations that are first rounded to bytes.
#include "runtime/devices/cpu/gemm/rounded_product.h"

#include "runtime/devices/cpu/gemm/driver.h"

namespace mxflow::runtime::cpu {
namespace {

// Up to so many rows each read the weights as they are. More share weights that are first expanded to bytes.
constexpr int64_t kMostLoneRoundedRows = 3;
// The expanded weights stay in the first-level cache.
constexpr int64_t kExpandedSpans = 8;
constexpr double kRoundingCycles = 24;  // For a span.
// A span's steps, and about three more for its scales.
constexpr int64_t kStepsPerSpan = kSpan / 4 + 3;

class RoundedMultiplier final : public Multiplier {
 public:
  RoundedMultiplier(int64_t rows, Epilogue epilogue, const Target& target, Kernel& kernel)
      : matrix_(*target.narrow),
        kernels_(target.narrow_kernels),
        epilogue_(std::move(epilogue)),
        width_(target.kernels.panel_width),
        tile_rows_(target.kernels.tile_rows),
        spans_(divide_up(matrix_.depth, kSpan)),
        chunk_(divide_up(spans_, divide_up(spans_, kExpandedSpans))),
        rounding_(rows, static_cast<double>(rows * spans_) * kRoundingCycles, target.threads),
        rounded_(kernel, rows * spans_, 1),
        expanded_(kernel, chunk_ * kExpandedRows * width_, target.threads),
        sums_(kernel, kMostTiles * tile_rows_ * width_, target.threads) {}

  void prepare(const Buffers& buffers) const override {
    rounding_.run(buffers, [&](Range rows, int) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        kernels_.round_row(buffers.input<float>(0) + row * matrix_.depth, matrix_.depth,
                           rounded_.in(buffers, 0) + row * spans_);
      }
    });
  }

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    for (int64_t i = 0; i < round_up(block.rows.size(), tile_rows_); ++i) {
      block.pointers<RoundedSpan>()[i] =
          rounded_.in(buffers, 0) + std::min(block.rows.begin + i, block.rows.end - 1) * spans_;
    }
  }

  void multiply(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel) const override {
    const CodingKernels& coding = kernels_.of(matrix_.coding);
    const std::byte* weights = panel_at(matrix_, buffers.inputs[1], panel.column, width_);
    const RoundedSpan** inputs = block.pointers<RoundedSpan>();
    const int64_t rows = block.rows.size();
    float* sums = sums_.in(buffers, block.thread);
    if (rows <= kMostLoneRoundedRows) {
      for (int64_t i = 0; i < rows; ++i) coding.multiply_rounded_row(matrix_, weights, inputs[i], sums + i * width_);
    } else {
      int32_t* expanded = expanded_.in(buffers, block.thread);
      for (int64_t first = 0; first < spans_; first += chunk_) {
        const int64_t spans = std::min(chunk_, spans_ - first);
        coding.expand(matrix_, weights, first, spans, expanded);
        kernels_.multiply_rounded({rows, inputs, first, spans, expanded, sums,
                                   rows_after(matrix_, weights, {first * kSpan, (first + spans) * kSpan}, width_)});
      }
    }
    kernels_.finish(sums, epilogue_.output_of(buffers, block.rows, {panel.column, panel.column + panel.columns}));
  }

  void finish(const Buffers& buffers, const RowBlock& block, Range columns) const override {
    epilogue_.finish(buffers, block.rows, columns);
  }

 private:
  NarrowMatrix matrix_;
  const NarrowKernels& kernels_;
  Epilogue epilogue_;
  int64_t width_;
  int64_t tile_rows_;
  int64_t spans_;  // In a row.
  int64_t chunk_;  // Of those.
  Tasks rounding_;
  ThreadScratch<RoundedSpan> rounded_;
  ThreadScratch<int32_t> expanded_;
  ThreadScratch<float> sums_;
};

}  // namespace

bool gains_by_rounding(const Target& target) {
  const NarrowMatrix& matrix = *target.narrow;
  return target.narrow_kernels.of(matrix.coding).expand != nullptr && matrix.zero_point_bytes <= 1 &&
         (matrix.blocks() == 1 || matrix.block_rows % kSpan == 0);
}

Kernel make_rounded_product(int64_t rows, Epilogue epilogue, const Target& target) {
  const WeightShape shape{divide_up(target.narrow->depth, kSpan) * kStepsPerSpan, 1, target.narrow->columns};
  Kernel kernel;
  drive({.weights = shape, .rows = rows, .has_work_area = true},
        std::make_shared<RoundedMultiplier>(rows, std::move(epilogue), target, kernel), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
