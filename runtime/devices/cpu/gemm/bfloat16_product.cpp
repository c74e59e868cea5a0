// Products in bfloat16, of such weights and float32 activations that are first rounded to it.
#include "runtime/devices/cpu/gemm/bfloat16_product.h"

#include "runtime/devices/cpu/gemm/driver.h"

namespace mxflow::runtime::cpu {
namespace {

class Bfloat16Multiplier final : public Multiplier {
 public:
  Bfloat16Multiplier(int64_t rows, Epilogue epilogue, const Target& target, Kernel& kernel)
      : matrix_(*target.narrow),
        kernels_(target.narrow_kernels),
        narrow_(target.kernels.find_halves(ElementType::kBfloat16).narrow),
        epilogue_(std::move(epilogue)),
        width_(target.kernels.panel_width),
        tile_rows_(target.kernels.tile_rows),
        pitch_(2 * matrix_.block_words),
        rounding_(rows, static_cast<double>(rows * pitch_) / 4, target.threads),
        rounded_(kernel, rows * pitch_, 1),
        sums_(kernel, kMostTiles * tile_rows_ * width_, target.threads) {}

  void prepare(const Buffers& buffers) const override {
    rounding_.run(buffers, [&](Range rows, int) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        uint16_t* halves = rounded_.in(buffers, 0) + row * pitch_;
        halves[pitch_ - 1] = 0;
        narrow_(buffers.input<float>(0) + row * matrix_.depth, matrix_.depth, halves);
      }
    });
  }

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    for (int64_t i = 0; i < round_up(block.rows.size(), tile_rows_); ++i) {
      block.pointers<uint16_t>()[i] =
          rounded_.in(buffers, 0) + std::min(block.rows.begin + i, block.rows.end - 1) * pitch_;
    }
  }

  void multiply(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel) const override {
    float* sums = sums_.in(buffers, block.thread);
    kernels_.multiply_bfloat16({block.rows.size(), block.pointers<uint16_t>(), matrix_.block_words,
                                panel_at(matrix_, buffers.inputs[1], panel.column, width_), sums});
    kernels_.finish(sums, epilogue_.output_of(buffers, block.rows, {panel.column, panel.column + panel.columns}));
  }

  void finish(const Buffers& buffers, const RowBlock& block, Range columns) const override {
    epilogue_.finish(buffers, block.rows, columns);
  }

 private:
  NarrowMatrix matrix_;
  const NarrowKernels& kernels_;
  decltype(HalfKernels::narrow) narrow_;
  Epilogue epilogue_;
  int64_t width_;
  int64_t tile_rows_;
  int64_t pitch_;  // Of the rounded rows, which are whole words.
  Tasks rounding_;
  ThreadScratch<uint16_t> rounded_;
  ThreadScratch<float> sums_;
};

}  // namespace

// One row waits for the weights either way.
bool gains_by_bfloat16(int64_t rows, const Target& target) {
  return rows > 1 && target.narrow != nullptr && target.narrow->coding == Coding::kBfloat16 &&
         target.narrow_kernels.multiply_bfloat16 != nullptr;
}

Kernel make_bfloat16_product(int64_t rows, Epilogue epilogue, const Target& target) {
  Kernel kernel{.name = "matmul in bfloat16"};
  drive({.weights = {target.narrow->block_words, 1, target.narrow->columns}, .rows = rows, .has_work_area = true},
        std::make_shared<Bfloat16Multiplier>(rows, std::move(epilogue), target, kernel), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
