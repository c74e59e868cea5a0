// Weights of 8 bits times activations of 8 bits, in convolutions and matrix products.
#include <cmath>
#include <cstring>

#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/gemm/driver.h"
#include "runtime/devices/cpu/gemm/integer_layer.h"

namespace mxflow::runtime::cpu {
namespace {

// A panel's sums go to a work area, from which the epilogue takes them.
class IntegerMultiplier final : public Multiplier {
 public:
  IntegerMultiplier(IntegerLayer layer, int threads, Kernel& kernel)
      : layer_(std::move(layer)),
        tap_offsets_(layer_.input.offsets(layer_.shape.has_line_taps)),
        work_(kernel, (1 + kMostTiles * layer_.kernels.tile_rows) * layer_.kernels.panel_width, threads) {}

  void prepare(const Buffers& buffers) const override { layer_.prepare(buffers); }

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    const uint8_t** windows = block.pointers<uint8_t>();
    layer_.input.list_windows(buffers, block.rows, windows);
    std::fill(windows + block.rows.size(), windows + round_up(block.rows.size(), layer_.kernels.tile_rows), windows[0]);
  }

  void multiply(const Buffers& buffers, const RowBlock& rows, const PanelLayout::Panel& panel) const override {
    const Range columns{panel.column, panel.column + panel.columns};
    int32_t* start = work_.in(buffers, rows.thread);
    const IntegerGemmBlock block{.rows = rows.rows.size(),
                                 .columns = panel.columns,
                                 .inputs = rows.pointers<uint8_t>(),
                                 .input_offset = panel.group * layer_.shape.run * layer_.input.element_bytes(),
                                 .tap_offsets = tap_offsets_,
                                 .steps = layer_.shape.steps(layer_.packing),
                                 .weights = layer_.weights(buffers) + panel.offset,
                                 .start = start,
                                 .sums = start + layer_.kernels.panel_width};
    layer_.start_sums(buffers, columns, start);
    (layer_.packing == Packing::kBytes ? layer_.integer_kernels.byte_gemm : layer_.integer_kernels.word_gemm)(block);
    layer_.finish(buffers, rows.rows, columns, block.sums);
  }

 private:
  IntegerLayer layer_;
  dfp::Ints tap_offsets_;
  ThreadScratch<int32_t> work_;
};

// A tile's rows lie one stride apart, so a block's windows are first copied into a matrix, unless they are one.
class AmxMultiplier final : public Multiplier {
 public:
  // Null unless AMX should run the layer. Shorter runs would take as long to copy as to multiply in vectors.
  static const AmxKernels* kernels_for(const IntegerLayer& layer, const Target& target) {
    const IntegerShape& shape = layer.shape;
    const bool fits = layer.packing == Packing::kBytes && layer.integer_kernels.byte_offset == 0 && shape.groups == 1 &&
                      shape.run >= kAmxRowBytes;
    return fits ? target.amx_for(layer.pixels, shape.packed(layer.packing).depth, shape.columns) : nullptr;
  }

  AmxMultiplier(IntegerLayer layer, const AmxKernels& amx, int threads, Kernel& kernel)
      : layer_(std::move(layer)),
        amx_(amx),
        tap_offsets_(layer_.input.offsets(layer_.shape.has_line_taps)),
        run_bytes_(4 * layer_.shape.steps(Packing::kBytes)),
        copies_(!layer_.input.is_matrix() || layer_.shape.run % kAmxRowBytes != 0),
        // An odd number of cache lines apart, a tile's rows fall into different sets.
        pitch_(copies_ ? (divide_up(layer_.shape.taps * run_bytes_, kAmxRowBytes) | 1) * kAmxRowBytes : run_bytes_),
        windows_(kernel, copies_ ? kMostTiles * layer_.kernels.tile_rows * pitch_ : 0, threads),
        work_(kernel, (1 + kMostTiles * layer_.kernels.tile_rows) * layer_.kernels.panel_width, threads) {}

  void prepare(const Buffers& buffers) const override { layer_.prepare(buffers); }

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    const uint8_t** windows = block.pointers<uint8_t>();
    layer_.input.list_windows(buffers, block.rows, windows);
    for (int64_t row = 0; copies_ && row < block.rows.size(); ++row) {
      uint8_t* copy = windows_.in(buffers, block.thread) + row * pitch_;
      for (int64_t tap = 0; tap < layer_.shape.taps; ++tap) {
        std::memcpy(copy + tap * run_bytes_, windows[row] + tap_offsets_[tap], run_bytes_);
      }
      windows[row] = copy;
    }
  }

  void multiply(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel) const override {
    const Range columns{panel.column, panel.column + panel.columns};
    int32_t* start = work_.in(buffers, block.thread);
    int32_t* sums = start + layer_.kernels.panel_width;
    layer_.start_sums(buffers, columns, start);
    amx_.multiply_bytes({block.rows.size(), panel.width, layer_.shape.taps * run_bytes_ / 4,
                         block.pointers<uint8_t>()[0], pitch_, layer_.weights(buffers) + panel.offset, start, sums});
    layer_.finish(buffers, block.rows, columns, sums);
  }

 private:
  IntegerLayer layer_;
  const AmxKernels& amx_;
  dfp::Ints tap_offsets_;
  int64_t run_bytes_;  // In whole steps.
  bool copies_;
  int64_t pitch_;
  ThreadScratch<uint8_t> windows_;
  ThreadScratch<int32_t> work_;
};

const Packed* create_int8(const ir::Node& node, WeightStore& store) {
  ir::Value* weights = node.input(dfp::IntegerOperands::kWeights);
  ir::Value* zeros = node.input(dfp::IntegerOperands::kWeightZeroPoint);
  if (weights->type().element_count() == 0 || (zeros != nullptr && !zeros->is_constant())) return nullptr;
  const IntegerShape shape(node.op(), weights->type());
  return store.share("int8", {weights, zeros}, {shape.taps, shape.run, shape.groups}, [&](WeightMemory& memory) {
    LazyConstant bytes(weights);
    LazyConstant points(zeros);
    const auto stored = [&] {
      return StoredWeights{bytes.get()->elements<uint8_t>().data(), weights->type().element == ElementType::kInt8,
                           zeros != nullptr ? points.get()->elements<uint8_t>().data() : nullptr,
                           zeros != nullptr && zeros->type().element_count() > 1};
    };
    auto packed = std::make_unique<PackedIntegers>();
    packed->packing = *memory.keep<Packing>(
        1, [&](Packing* best) { *best = IntegerWeights::best_packing(shape, stored(), store.integer_kernels); });
    packed->layout = 1 + static_cast<uint32_t>(packed->packing);
    packed->bytes = memory.keep<int32_t>(
        IntegerWeights::size(shape, packed->packing, store.kernels),
        [&](int32_t* words) { IntegerWeights(shape, packed->packing, store.kernels, words).pack(stored()); });
    return packed;
  });
}

std::optional<Kernel> reshape_int8(std::span<const Call> calls, const Target& target) {
  Kernel kernel{.name = "int8 matmul"};
  std::optional<IntegerLayer> layer = IntegerLayer::match(calls, target, kernel);
  if (!layer || layer->shape.is_depthwise()) return std::nullopt;
  if (const auto* integer = calls[0].op->as<dfp::IntegerConv>()) {
    kernel.name = "int8 conv " + describe_window(integer->conv.axes(calls[0].operands()));
  }
  if (layer->packing == Packing::kWords) kernel.name += " by words";
  const AmxKernels* amx = AmxMultiplier::kernels_for(*layer, target);
  const Grid grid{.weights = layer->shape.packed(layer->packing),
                  .rows = layer->pixels,
                  .has_work_area = true,
                  .is_for_amx = amx != nullptr};
  if (amx != nullptr) {
    kernel.name += " on AMX";
    drive(grid, std::make_shared<AmxMultiplier>(std::move(*layer), *amx, target.threads, kernel), target, kernel);
  } else {
    drive(grid, std::make_shared<IntegerMultiplier>(std::move(*layer), target.threads, kernel), target, kernel);
  }
  return kernel;
}

Encoded encode_int8(const Tensor& matrix) {
  Tensor weights(ElementType::kInt8, matrix.shape());
  std::ranges::transform(matrix.elements<float>(), weights.elements<int8_t>().begin(),
                         [](float weight) { return static_cast<int8_t>(std::lrint(weight * INT8_MAX)); });
  return {dfp::IntegerMatMul(), ElementType::kUint8, {dfp::share(std::move(weights))}};
}

}  // namespace

const std::array<WeightFormat, 1> kIntegerFormats{
    WeightFormat{.name = "int8",
                 .takes = [](const dfp::Op& op, ElementType /*weights*/) { return dfp::is_integer_product(op); },
                 .create = create_int8,
                 .reshape = reshape_int8,
                 .encode = encode_int8}};

}  // namespace mxflow::runtime::cpu
