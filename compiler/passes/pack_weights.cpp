// Stores quantised weights that fit 4 bits two to a byte. A matrix product reads them so, and for any other reader the
// graph unpacks them.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/narrow_products.h"

namespace mxflow::passes {
namespace {

using dfp::PackedMatMul;

// What makes such weights unsigned.
int offset_of(const Value* weights) { return weights->type().element == ElementType::kInt8 ? 8 : 0; }

bool has_four_bits(const Node& node) { return node.as<dfp::Dequantize>() && is_four_bit(node.input(0)); }

Tensor in_strips(const Value* weights) {
  const int64_t depth = weights->type().dim(0).number();
  const int64_t columns = weights->type().dim(1).number();
  Tensor strips(ElementType::kUint8, Ints{(columns + PackedMatMul::kStripColumns - 1) / PackedMatMul::kStripColumns,
                                          depth, PackedMatMul::kStripBytes});
  const std::span<uint8_t> bytes = strips.elements<uint8_t>();
  std::fill(bytes.begin(), bytes.end(), 0);
  const uint8_t* source = weights->constant()->elements<uint8_t>().data();
  const int offset = offset_of(weights);
  for (int64_t row = 0; row < depth; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      bytes[PackedMatMul::byte_of(row, column, depth)] |= ((*source++ + offset) & 15) << PackedMatMul::shift_of(column);
    }
  }
  return strips;
}

// `count` numbers from a constant that has one or as many. An absent one is zeros.
std::vector<double> spread(const Value* parameter, int64_t count) {
  std::vector<double> values = parameter != nullptr ? dfp::to_doubles(parameter->constant()->view()) : std::vector{0.0};
  values.resize(count, values[0]);
  return values;
}

void pack_product(Graph& graph, Node& node) {
  const Node* source = node.as<dfp::MatMul>() && node.is_used() ? node.input(1)->producer() : nullptr;
  if (source == nullptr || node.output()->type().element != ElementType::kFloat32 || !has_four_bits(*source)) return;
  Value* weights = source->input(0);
  if (weights->type().rank() != 2 || source->input(1)->constant() == nullptr ||
      (source->input(2) != nullptr && source->input(2)->constant() == nullptr)) {
    return;
  }
  const dfp::Granularity& granularity = source->as<dfp::Dequantize>()->granularity;
  const bool is_whole = dfp::is_per_tensor(source->input(1)->type());
  const bool has_blocks = !is_whole && granularity.block_size > 0;
  if (!is_whole && dfp::normalize_axis(granularity.axis, 2) != (has_blocks ? 0 : 1)) return;

  const Ints sizes = weights->type().sizes();
  const PackedMatMul op{has_blocks ? granularity.block_size : sizes[0]};
  const Ints shape{(sizes[0] + op.block_size - 1) / op.block_size, sizes[1]};
  std::vector<double> zero_points = spread(source->input(2), shape[0] * shape[1]);
  bool are_usual = true;
  for (double& point : zero_points) {
    point += offset_of(weights);
    if (point < 0) return;
    are_usual = are_usual && point == PackedMatMul::kUsualZeroPoint;
  }
  Builder builder(graph, node);
  Value* scales = builder.constant(
      dfp::tensor_from_doubles(ElementType::kFloat32, shape, spread(source->input(1), shape[0] * shape[1])));
  Value* points =
      are_usual ? nullptr : builder.constant(dfp::tensor_from_doubles(ElementType::kUint8, shape, zero_points));
  replace(node, builder.add(op, {node.input(0), builder.constant(in_strips(weights)), scales, points}));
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
  ir::walk(graph.body(), [&](Node& node) { pack_product(graph, node); });
  ir::walk(graph.body(), [&](Node& node) { pack_in_halves(graph, node); });
}

}  // namespace mxflow::passes
