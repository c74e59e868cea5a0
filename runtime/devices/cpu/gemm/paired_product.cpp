// Products by Winograd's inner product.
#include "runtime/devices/cpu/gemm/paired_product.h"

#include "runtime/devices/cpu/weights/paired_weights.h"

namespace mxflow::runtime::cpu {
namespace {

class PairedMultiplier final : public Multiplier {
 public:
  PairedMultiplier(Product product, Epilogue epilogue, const Target& target, Kernel& kernel)
      : product_(std::move(product)),
        epilogue_(std::move(epilogue)),
        kernels_(*target.pairs),
        layout_(product_.weights),
        chunks_(divide_up(product_.weights.depth, kPairPitch)),
        most_rows_(std::min(product_.rows, most_block_rows(target.kernels))),
        elements_(kernel, chunks_ * most_rows_ * kPairPitch, target.threads),
        balances_(kernel, most_rows_, target.threads),
        blocks_(kernel, 1, target.threads),
        patches_(kernel, product_.patch_floats, target.threads) {}

  void list_rows(const Buffers& buffers, const RowBlock& block) const override {
    BalancedRows& balanced = *blocks_.in(buffers, block.thread);
    product_.find_inputs(buffers, block.rows, block.pointers<float>(), patches_.in(buffers, block.thread));
    balanced = {.elements = elements_.in(buffers, block.thread),
                .balances = balances_.in(buffers, block.thread),
                .rows = block.rows.size(),
                .depth = product_.weights.depth,
                .chunk_depth = round_up(divide_up(product_.weights.depth, chunks_), kPairGroup)};
    kernels_.balance_rows(block.pointers<float>(), product_.taps, buffers.input<float>(1), balanced);
  }

  void multiply(const Buffers& buffers, const RowBlock& block, const PanelLayout::Panel& panel) const override {
    const auto* weights = buffers.input<float>(1);
    kernels_.multiply(*blocks_.in(buffers, block.thread),
                      {weights + layout_.panels + panel.column * layout_.padded_depth,
                       weights + layout_.scales + panel.column, weights + layout_.offsets + panel.column},
                      epilogue_.output_of(buffers, block.rows, {panel.column, panel.column + panel.columns}));
  }

  void finish(const Buffers& buffers, const RowBlock& block, Range columns) const override {
    epilogue_.finish(buffers, block.rows, columns);
  }

 private:
  Product product_;
  Epilogue epilogue_;
  const PairKernels& kernels_;
  PairedLayout layout_;
  int64_t chunks_;
  int64_t most_rows_;
  ThreadScratch<float> elements_;
  ThreadScratch<RowBalance> balances_;
  ThreadScratch<BalancedRows> blocks_;
  ThreadScratch<float> patches_;
};

}  // namespace

std::shared_ptr<const Multiplier> make_paired_multiplier(Product product, Epilogue epilogue, const Target& target,
                                                         Kernel& kernel) {
  return std::make_shared<PairedMultiplier>(std::move(product), std::move(epilogue), target, kernel);
}

}  // namespace mxflow::runtime::cpu
