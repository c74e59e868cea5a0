// Weights for Winograd's inner product.
#include "runtime/devices/cpu/weights/paired_weights.h"

namespace mxflow::runtime::cpu {
namespace {

// Balancing a row is worth it only for so many columns, and scaling a sum only after so many terms.
constexpr int64_t kLeastPairedColumns = 256;
constexpr int64_t kLeastPairedDepth = 192;
constexpr int64_t kLeastTunedSize = 64;
// With fewer, a product waits for its weights.
constexpr int64_t kLeastPairedRows = 8;

// An open batch counts as 1.
bool has_few_rows(dfp::TensorType result, int64_t columns) {
  if (result.has_rank() && result.rank() > 1 && !result.dim(0).is_number()) (*result.shape)[0] = 1;
  return result.is_static() && result.element_count() < kLeastPairedRows * columns;
}

}  // namespace

PairedLayout::PairedLayout(const WeightShape& shape)
    : padded_depth(round_up(shape.depth, kPairGroup)),
      scales(padded_depth),
      offsets(scales + round_up(shape.columns, kPairGroup)),
      panels(offsets + offsets - scales),
      floats(panels + padded_depth * (offsets - scales)) {}

bool needs_plain_product(std::span<const float> matrix, int64_t columns) {
  // Rounding to 16 bits leaves about one zero in a million trained weights.
  constexpr int64_t kWeightsPerChanceZero = 1 << 18;
  int64_t stray_zeros = 0;
  int64_t negatives = 0;
  int64_t positives = 0;
  for (int64_t start = 0; start < std::ssize(matrix); start += columns) {
    int32_t stray = 0;
    int32_t negative = 0;
    int32_t positive = 0;
    for (int64_t column = 0; column < columns; ++column) {
      const float weight = matrix[start + column];
      stray += (weight == 0) != (matrix[column] == 0) ? 1 : 0;
      negative += weight < 0 ? 1 : 0;
      positive += weight > 0 ? 1 : 0;
    }
    stray_zeros += stray;
    negatives += negative;
    positives += positive;
  }
  return stray_zeros > std::ssize(matrix) / kWeightsPerChanceZero || negatives == 0 || positives == 0;
}

const Packed* pack_paired(const ir::Node& node, const WeightShape& shape, WeightStore& store) {
  if (store.pair_kernels == nullptr || shape.groups > 1 || has_few_rows(node.output()->type(), shape.columns)) {
    return nullptr;
  }
  const Method method = store.method_of(node);
  const bool gains = method == Method::kPairs
                         ? std::min(shape.columns, shape.depth) >= kLeastTunedSize
                         : shape.columns >= kLeastPairedColumns && shape.depth >= kLeastPairedDepth;
  if (!gains || method == Method::kPlain) return nullptr;
  const ir::Value& weights = *node.input(1);
  return store.share("paired", {&weights}, {}, [&](WeightMemory& memory) -> std::unique_ptr<Packed> {
    const PairedLayout layout(shape);
    LazyConstant matrix(&weights);
    const auto balance_in = [&](float* floats) {
      return MatrixBalance{matrix.get()->elements<float>().data(), shape.depth, shape.columns, floats,
                           floats + layout.scales};
    };
    // The gains and the scales, and in the offsets' place whether the matrix suits.
    const auto* header = memory.keep<float>(layout.panels, [&](float* floats) {
      std::fill_n(floats, layout.panels, 0.0F);
      if (needs_plain_product(matrix.get()->elements<float>(), shape.columns)) return;
      floats[layout.offsets] = store.pair_kernels->balance_matrix(balance_in(floats), floats + layout.offsets) ? 1 : 0;
    });
    if (header[layout.offsets] == 0) return nullptr;
    auto packed = std::make_unique<PairedWeights>();
    packed->bytes = memory.keep<float>(layout.floats, [&](float* floats) {
      std::fill(std::copy_n(header, layout.offsets, floats), floats + layout.panels, 0.0F);
      store.pair_kernels->pack(balance_in(floats), floats + layout.offsets, floats + layout.panels);
    });
    packed->layout = 2;
    return packed;
  });
}

}  // namespace mxflow::runtime::cpu
