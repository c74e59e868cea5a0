// Stores quantised weights as a packed matrix, if they have blocks or fit 4 bits, and a matrix product or a lookup
// reads them. For any other reader, those of 4 bits go two to a byte, and the graph unpacks them.
#include <map>

#include "compiler/ir/blocked_matrix.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::passes {
namespace {

constexpr int64_t kLeastSide = 16;
constexpr int64_t kMostPaddedSide = 1024;

// What makes weights of that many bits unsigned.
int offset_of(const Value* weights, int64_t bits = 4) {
  return weights->type().element == ElementType::kInt8 ? 1 << (bits - 1) : 0;
}

bool has_four_bits(const Node& node) { return node.as<dfp::Dequantize>() && is_four_bit(node.input(0)); }

bool fit_in(int64_t bits, std::span<const uint8_t> bytes, uint8_t offset) {
  constexpr size_t kRun = 256;  // A fixed length lets the compiler use vectors.
  uint8_t used = 0;
  for (; bytes.size() >= kRun && used >> bits == 0; bytes = bytes.subspan(kRun)) {
    for (size_t i = 0; i < kRun; ++i) used |= bytes[i] + offset;
  }
  for (const uint8_t byte : bytes.first(std::min(bytes.size(), kRun))) used |= byte + offset;
  return used >> bits == 0;
}

int64_t fewest_bits(const Value* weights) {
  for (const int64_t bits : {2, 4}) {
    if (fit_in(bits, weights->constant()->elements<uint8_t>(), offset_of(weights, bits))) return bits;
  }
  return 8;
}

// The `dequantize` of a constant matrix of bytes, whose depth is that axis.
std::optional<BlockedMatrix> blocked_matrix(const Value* wide, int64_t depth_axis) {
  const auto* dequantize = made_by<dfp::Dequantize>(wide);
  if (dequantize == nullptr || wide->type().element != ElementType::kFloat32) return std::nullopt;
  const Node& source = *wide->producer();
  const Value* weights = source.input(0);
  const auto is_known = [](const Value* input) { return input == nullptr || input->constant() != nullptr; };
  if (!std::ranges::all_of(source.inputs(), is_known) || !dfp::is_byte(weights->type().element) ||
      weights->type().rank() != 2 || weights->type().element_count() == 0) {
    return std::nullopt;
  }
  const dfp::Granularity& granularity = dequantize->granularity;
  const bool is_whole = dfp::is_per_tensor(source.input(1)->type());
  const bool has_blocks = !is_whole && granularity.block_size > 0;
  if (!is_whole && (dfp::normalize_axis(granularity.axis, 2) == depth_axis) != has_blocks) return std::nullopt;
  // Every device can widen a product's plain bytes.
  if (!has_blocks && depth_axis == 0 && !is_four_bit(weights)) return std::nullopt;

  const int64_t depth = weights->type().dim(depth_axis).number();
  const int64_t columns = weights->type().dim(1 - depth_axis).number();
  const dfp::PackedMatrix format{has_blocks ? granularity.block_size : depth, fewest_bits(weights)};
  // Strips and panels are padded, which a table or bytes that are very narrow would not repay.
  const bool is_narrow =
      (columns < kLeastSide && depth > kMostPaddedSide) || (depth < kLeastSide && columns > kMostPaddedSide);
  if (is_narrow && (depth_axis == 1 || format.bits == 8)) return std::nullopt;
  const uint8_t offset = offset_of(weights, format.bits);
  const auto by_block = [&](const Value* parameter) {
    if (parameter != nullptr && has_blocks && depth_axis == 1) return transposed(*parameter->constant(), columns);
    std::vector<double> values =
        parameter != nullptr ? dfp::to_doubles(parameter->constant()->view()) : std::vector{0.0};
    values.resize(format.blocks(depth) * columns, values[0]);
    return values;
  };
  std::vector<double> zero_points = by_block(source.input(2));
  for (double& point : zero_points) point += offset;
  const uint8_t* bytes = weights->constant()->elements<uint8_t>().data();
  const int64_t row_stride = depth_axis == 0 ? columns : 1;
  const int64_t column_stride = depth_axis == 0 ? 1 : depth;
  const auto level_at = [=](int64_t row, int64_t column) {
    return bytes[row * row_stride + column * column_stride] + offset;
  };
  std::optional<Tensor> levels;
  if (depth_axis == 1) levels = ir::pack_by_tiles(format, depth, columns, {bytes, depth, 8, offset});
  if (!levels) levels = format.pack(depth, columns, level_at);
  return BlockedMatrix(format, std::move(*levels), columns, by_block(source.input(1)), zero_points);
}

// By a matrix that still has readers, and whether those look rows up.
using PackedMatrices = std::map<std::pair<const Value*, bool>, std::optional<BlockedMatrix>>;

void pack_matrix(Graph& graph, Node& node, PackedMatrices& packed) {
  const auto* gather = node.as<dfp::Gather>();
  const bool looks_up = gather != nullptr && (gather->axis == 0 || gather->axis == -2);
  if (!(looks_up || node.as<dfp::MatMul>()) || !node.is_used()) return;
  Value* wide = node.input(looks_up ? 0 : 1);
  if (made_by<dfp::Dequantize>(wide) == nullptr) return;
  const auto [entry, is_new] = packed.try_emplace({wide, looks_up});
  if (is_new) entry->second = blocked_matrix(wide, looks_up ? 1 : 0);
  const std::optional<BlockedMatrix> matrix = entry->second;
  if (!matrix) return;
  if (wide->only_user() != nullptr) packed.erase(packed.lower_bound({wide, false}), packed.upper_bound({wide, true}));
  Value* weights = wide->producer()->input(0);
  const dfp::Op op = looks_up ? dfp::Op(dfp::PackedGather{matrix->format}) : dfp::PackedMatMul{matrix->format};
  replace(node, Builder(graph, node).add(op, matrix->operands_after(node.input(looks_up ? 1 : 0), graph)));
  release_if_unused(weights);
}

// The first half of the elements goes into the bytes' low halves, and the rest into the high ones.
void pack_in_halves(Graph& graph, Node& node) {
  if (!has_four_bits(node)) return;
  const Value* weights = node.input(0);
  const std::span<const uint8_t> source = weights->constant()->elements<uint8_t>();
  const int64_t count = std::ssize(source);
  const int64_t half = (count + 1) / 2;
  const int offset = offset_of(weights);
  Tensor pairs(ElementType::kUint8, Ints{half});
  for (int64_t i = 0; i < half; ++i) {
    pairs.elements<uint8_t>()[i] =
        ((source[i] + offset) & 15) | (half + i < count ? (source[half + i] + offset) << 4 : 0);
  }
  Builder builder(graph, node);
  Value* bytes = builder.constant(std::move(pairs));
  Value* low = builder.binary(dfp::BinaryFunction::kAnd, bytes, builder.like(bytes, 15));
  Value* all = builder.concat({low, builder.binary(dfp::BinaryFunction::kShiftRight, bytes, builder.like(bytes, 4))});
  if (2 * half > count) all = builder.slice(all, 0, int64_t{0}, count);
  all = builder.cast(builder.reshape(all, weights->type().sizes()), weights->type().element);
  node.set_input(0, offset != 0 ? builder.minus(all, builder.like(all, offset)) : all);
}

}  // namespace

void pack_weights(Graph& graph) {
  PackedMatrices packed;
  ir::walk(graph.body(), [&](Node& node) { pack_matrix(graph, node, packed); });
  ir::walk(graph.body(), [&](Node& node) { pack_in_halves(graph, node); });
}

}  // namespace mxflow::passes
