// What the dense and the depthwise integer kernels share.
#include "runtime/devices/cpu/gemm/integer_layer.h"

#include "dfp-format/core/ops/narrow_products.h"

namespace mxflow::runtime::cpu {

using Index = dfp::IntegerOperands;

std::optional<IntegerLayer> IntegerLayer::match(std::span<const Call> calls, const Target& target, Kernel& kernel) {
  if (calls[0].input(Index::kWeights).element_count() == 0) return std::nullopt;
  std::optional<ConvertingChain> chain = ConvertingChain::match(calls, calls[0].output().dim(-1).number(), target);
  if (!chain && calls.size() > 1) return std::nullopt;
  return IntegerLayer(calls[0], std::move(chain), target, kernel);
}

IntegerLayer::IntegerLayer(const Call& call, std::optional<ConvertingChain> chain, const Target& target, Kernel& kernel)
    : kernels(target.kernels),
      integer_kernels(target.integer_kernels),
      shape(*call.op, call.input(Index::kWeights)),
      packing(call.packed != nullptr ? static_cast<const PackedIntegers*>(call.packed)->packing : Packing::kWords),
      pixels(call.output().element_count() / shape.output_channels()),
      input(call, shape, packing, target, kernel),
      chain_(std::move(chain)),
      is_constant_(call.packed != nullptr),
      sums_offset_(IntegerWeights::sums_offset(shape, packing, kernels)),
      packed_(kernel, is_constant_ ? 0 : IntegerWeights::size(shape, packing, kernels), 1),
      has_signed_weights_(call.input(Index::kWeights).element == ElementType::kInt8),
      has_zero_points_(call.has(Index::kWeightZeroPoint)),
      has_zero_point_list_(has_zero_points_ && call.input(Index::kWeightZeroPoint).element_count() > 1),
      has_bias_(call.has(Index::kBias)) {}

void IntegerLayer::prepare(const Buffers& buffers) const {
  input.prepare(buffers);
  if (is_constant_) return;
  IntegerWeights(shape, packing, kernels, packed_.in(buffers, 0))
      .pack({buffers.input<uint8_t>(Index::kWeights), has_signed_weights_,
             has_zero_points_ ? buffers.input<uint8_t>(Index::kWeightZeroPoint) : nullptr, has_zero_point_list_});
}

void IntegerLayer::start_sums(const Buffers& buffers, Range columns, int32_t* start) const {
  const int32_t offset = packing == Packing::kBytes && !shape.is_depthwise() ? integer_kernels.byte_offset : 0;
  integer_kernels.start_sums(has_bias_ ? buffers.input<int32_t>(Index::kBias) + columns.begin : nullptr,
                             input.zero_point(buffers) - offset, weights(buffers) + sums_offset_ + columns.begin,
                             columns.size(), start);
}

void IntegerLayer::finish(const Buffers& buffers, Range rows, Range columns, int32_t* sums) const {
  const int64_t stride = round_up(columns.size(), kernels.lanes);
  if (chain_) return chain_->run(buffers, rows, columns, sums, stride);
  for (int64_t row = rows.begin; row < rows.end; ++row, sums += stride) {
    std::copy_n(sums, columns.size(), buffers.output<int32_t>() + row * shape.output_channels() + columns.begin);
  }
}

}  // namespace mxflow::runtime::cpu
