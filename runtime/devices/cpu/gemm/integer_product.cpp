// Blocking and threading around the integer kernels. Their sums go to a work area, from which the epilogue takes them.
#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/gemm/converting_chain.h"
#include "runtime/devices/cpu/gemm/padded_input.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {
namespace {

using Index = dfp::IntegerOperands;

// What the dense and the depthwise kernel share: the operands as the kernels read them, and where the sums go.
class Layer {
 public:
  Layer(const Call& call, std::optional<ConvertingChain> chain, const Target& target, Kernel& kernel)
      : kernels(target.kernels),
        integer_kernels(target.integer_kernels),
        shape(*call.op, call.input(Index::kWeights)),
        packing(target.integer_weights != nullptr ? target.integer_weights->packing() : Packing::kWords),
        pixels(call.output().element_count() / shape.output_channels()),
        input(call, shape, packing, target, kernel),
        chain_(std::move(chain)),
        constant_(target.integer_weights),
        packed_(kernel, constant_ != nullptr ? 0 : IntegerWeights::size(shape, packing, kernels), 1),
        has_signed_weights_(call.input(Index::kWeights).element == ElementType::kInt8),
        has_zero_points_(call.has(Index::kWeightZeroPoint)),
        has_zero_point_list_(has_zero_points_ && call.input(Index::kWeightZeroPoint).element_count() > 1),
        has_bias_(call.has(Index::kBias)) {}

  // Weights that are not constant are packed in each frame.
  IntegerWeights prepare(const Buffers& buffers) const {
    input.prepare(buffers);
    if (constant_ != nullptr) return *constant_;
    IntegerWeights weights(shape, packing, kernels, packed_.in(buffers, 0));
    weights.pack({buffers.input<uint8_t>(Index::kWeights), has_signed_weights_,
                  has_zero_points_ ? buffers.input<uint8_t>(Index::kWeightZeroPoint) : nullptr, has_zero_point_list_});
    return weights;
  }

  // The sums start from the bias, less what the input's zero point will add to them.
  void start_sums(const Buffers& buffers, const IntegerWeights& weights, Range columns, int32_t* start) const {
    integer_kernels.start_sums(has_bias_ ? buffers.input<int32_t>(Index::kBias) + columns.begin : nullptr,
                               input.zero_point(buffers), weights.sums() + columns.begin, columns.size(), start);
  }

  void finish(const Buffers& buffers, Range rows, Range columns, int32_t* sums) const {
    const int64_t stride = round_up(columns.size(), kernels.lanes);
    if (chain_) return chain_->run(buffers, rows, columns, sums, stride);
    for (int64_t row = rows.begin; row < rows.end; ++row, sums += stride) {
      std::copy_n(sums, columns.size(), buffers.output<int32_t>() + row * shape.output_channels() + columns.begin);
    }
  }

  const Kernels& kernels;
  const IntegerKernels& integer_kernels;
  IntegerShape shape;
  Packing packing;
  int64_t pixels;
  PaddedInput input;

 private:
  std::optional<ConvertingChain> chain_;
  const IntegerWeights* constant_;
  ThreadScratch<int32_t> packed_;
  bool has_signed_weights_;
  bool has_zero_points_;
  bool has_zero_point_list_;
  bool has_bias_;
};

// A unit of work is a block of rows times a run of panels.
class DenseKernel {
 public:
  DenseKernel(Layer layer, int threads, Kernel& kernel)
      : layer_(std::move(layer)),
        layout_(layer_.shape.packed(layer_.packing), layer_.kernels),
        tap_offsets_(layer_.input.offsets(layer_.shape.has_line_taps)),
        tiles_(divide_up(layer_.pixels, layer_.kernels.tile_rows)),
        row_blocks_(count_row_blocks(tiles_, threads)),
        column_blocks_(std::min(layout_.panels(), divide_up(task_count(cycles(), threads), row_blocks_))),
        windows_(kernel, kMostTiles * layer_.kernels.tile_rows, threads),
        work_(kernel, (1 + kMostTiles * layer_.kernels.tile_rows) * layer_.kernels.panel_width, threads),
        units_(row_blocks_ * column_blocks_, cycles(), threads) {}

  void operator()(const Buffers& buffers) const {
    const IntegerWeights weights = layer_.prepare(buffers);
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(buffers, weights, unit, thread);
    });
  }

 private:
  // A panel's sums then fill most of the first-level cache.
  static constexpr int64_t kMostTiles = 16;

  // With as many blocks for each thread, none waits for the last one, and each keeps its rows from layer to layer.
  static int64_t count_row_blocks(int64_t tiles, int threads) {
    const int64_t blocks = divide_up(tiles, kMostTiles);
    return blocks >= threads ? std::min(tiles, round_up(blocks, threads)) : blocks;
  }

  double cycles() const {
    return static_cast<double>(layer_.pixels) * static_cast<double>(layout_.floats() + 8 * layout_.padded_columns()) /
           static_cast<double>(2 * layer_.kernels.lanes);
  }

  void run_unit(const Buffers& buffers, const IntegerWeights& weights, int64_t unit, int thread) const {
    const int64_t tile_rows = layer_.kernels.tile_rows;
    const Range tiles = part_of(tiles_, row_blocks_, unit / column_blocks_);
    const Range rows{tiles.begin * tile_rows, std::min(tiles.end * tile_rows, layer_.pixels)};
    const uint8_t** windows = windows_.in(buffers, thread);
    layer_.input.list_windows(buffers, rows, windows);
    std::fill(windows + rows.size(), windows + tiles.size() * tile_rows, windows[0]);
    int32_t* start = work_.in(buffers, thread);
    IntegerGemmBlock block{.rows = rows.size(),
                           .inputs = windows,
                           .tap_offsets = tap_offsets_,
                           .steps = layer_.shape.steps(layer_.packing),
                           .start = start,
                           .sums = start + layer_.kernels.panel_width};
    const Range panels = part_of(layout_.panels(), column_blocks_, unit % column_blocks_);
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const PanelLayout::Panel panel = layout_.panel(index);
      const Range columns{panel.column, panel.column + panel.columns};
      block.columns = panel.columns;
      block.input_offset = panel.group * layer_.shape.run * layer_.input.element_bytes();
      block.weights = weights.data() + panel.offset;
      layer_.start_sums(buffers, weights, columns, start);
      (layer_.packing == Packing::kBytes ? layer_.integer_kernels.byte_gemm : layer_.integer_kernels.word_gemm)(block);
      layer_.finish(buffers, rows, columns, block.sums);
    }
  }

  Layer layer_;
  PanelLayout layout_;
  dfp::Ints tap_offsets_;
  int64_t tiles_;
  int64_t row_blocks_;
  int64_t column_blocks_;
  ThreadScratch<const uint8_t*> windows_;
  ThreadScratch<int32_t> work_;
  Tasks units_;
};

// A unit of work is a span of one line of the output.
class DepthwiseKernel {
 public:
  DepthwiseKernel(Layer layer, int threads, Kernel& kernel)
      : layer_(std::move(layer)),
        along_(layer_.input.axes().back()),
        line_offsets_(layer_.input.offsets(true)),
        padded_(round_up(layer_.shape.groups, layer_.kernels.lanes)),
        span_(std::max<int64_t>(1, kMostSums / kDepthwiseRun / padded_) * kDepthwiseRun),
        spans_(divide_up(along_.output, span_)),
        work_(kernel, (1 + span_) * padded_, threads),
        units_(layer_.pixels / along_.output * spans_,
               static_cast<double>(layer_.pixels * padded_) * static_cast<double>(layer_.shape.taps) /
                   layer_.kernels.lanes,
               threads) {}

  void operator()(const Buffers& buffers) const {
    const IntegerWeights weights = layer_.prepare(buffers);
    units_.run(buffers, [&](Range units, int thread) {
      const Range channels{0, layer_.shape.groups};
      int32_t* start = work_.in(buffers, thread);
      layer_.start_sums(buffers, weights, channels, start);
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t x = unit % spans_ * span_;
        const int64_t first = unit / spans_ * along_.output + x;
        const int64_t count = std::min(span_, along_.output - x);
        layer_.integer_kernels.depthwise({.input = layer_.input.window_of(buffers, first),
                                          .line_offsets = line_offsets_,
                                          .channels = channels.end,
                                          .outputs = count,
                                          .kernel_width = along_.kernel,
                                          .stride = along_.stride,
                                          .dilation = along_.dilation,
                                          .weights = weights.data(),
                                          .start = start,
                                          .sums = start + padded_});
        layer_.finish(buffers, {first, first + count}, channels, start + padded_);
      }
    });
  }

 private:
  static constexpr int64_t kMostSums = 4096;

  Layer layer_;
  dfp::WindowAxis along_;
  dfp::Ints line_offsets_;
  int64_t padded_;  // The channels, in whole vectors.
  int64_t span_;
  int64_t spans_;  // In a line.
  ThreadScratch<int32_t> work_;
  Tasks units_;
};

}  // namespace

std::optional<Kernel> make_integer_product(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  if (call.input(Index::kWeights).element_count() == 0) return std::nullopt;
  std::optional<ConvertingChain> chain = ConvertingChain::match(calls, call.output().dim(-1).number(), target);
  if (!chain && calls.size() > 1) return std::nullopt;
  Kernel kernel{.name = "int8 matmul"};
  Layer layer(call, std::move(chain), target, kernel);
  const bool is_depthwise = layer.shape.is_depthwise();
  if (const auto* integer = call.op->as<dfp::IntegerConv>()) {
    kernel.name =
        (is_depthwise ? "int8 depthwise " : "int8 conv ") + describe_window(integer->conv.axes(call.operands()));
  }
  if (is_depthwise) {
    kernel.run = DepthwiseKernel(std::move(layer), target.threads, kernel);
  } else {
    if (layer.packing == Packing::kWords) kernel.name += " by words";
    kernel.run = DenseKernel(std::move(layer), target.threads, kernel);
  }
  return kernel;
}

}  // namespace mxflow::runtime::cpu
