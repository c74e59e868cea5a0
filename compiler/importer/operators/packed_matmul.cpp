// Importing ONNX Runtime's matrix product whose weights are packed several to a byte.
#include <algorithm>
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/quantization.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

constexpr int64_t kByteBits = 8;

int64_t read_size(NodeContext& node, std::string_view name) {
  const auto size = node.require<int64_t>(name);
  if (size < 1 || size > dfp::kMaxElements) invalid("attribute {} is {}, which is out of range", quote(name), size);
  return size;
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Folding would not let a large constant grow so. The pass pack_weights packs it again.
Tensor unpack_constant(const Tensor& packed, int64_t bits, int64_t rows, int64_t columns) {
  Tensor matrix(ElementType::kUint8, Ints{rows, columns});
  uint8_t* target = matrix.elements<uint8_t>().data();
  for (int64_t row = 0; row < rows; ++row) {
    const uint8_t* source = packed.elements<uint8_t>().data() + row * (packed.element_count() / rows);
    for (int64_t bit = 0; bit < columns * bits; bit += bits) {
      *target++ = source[bit / kByteBits] >> (bit % kByteBits) & ((1 << bits) - 1);
    }
  }
  return matrix;
}

// The uint8 matrix [rows, columns] that `bytes` holds, low bits first, in rows with room for `room` numbers.
Value* unpack(NodeContext& node, Value* bytes, int64_t bits, int64_t rows, int64_t columns, int64_t room) {
  if (bytes->type().element != ElementType::kUint8) {
    invalid("packed numbers must be uint8, not {}", to_string(bytes->type()));
  }
  Value* numbers = node.reshape(bytes, {rows, divide_up(room * bits, kByteBits), 1});
  if (bytes->constant() != nullptr) return node.constant(unpack_constant(*bytes->constant(), bits, rows, columns));
  if (bits < kByteBits) {
    Ints shifts;
    for (int64_t shift = 0; shift < kByteBits; shift += bits) shifts.push_back(shift);
    numbers = node.binary(dfp::BinaryFunction::kShiftRight, numbers, node.cast(node.ints(shifts), ElementType::kUint8));
    numbers = node.binary(dfp::BinaryFunction::kAnd, numbers, node.like(numbers, (1 << bits) - 1));
  }
  return node.slice(node.reshape(numbers, {rows, -1}), 1, 0, columns);
}

}  // namespace

void import_matmul_nbits(NodeContext& node) {
  Value* a = as_float(node.input(0));
  const int64_t depth = read_size(node, "K");
  const int64_t columns = read_size(node, "N");
  const int64_t block_size = read_size(node, "block_size");
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != kByteBits) unsupported("weights of {} bits are not supported", bits);
  if (node.integer("weight_prepacked", 0) != 0) unsupported("weights in a GPU's layout are not supported");
  if (node.optional_input(4) != nullptr) unsupported("the input g_idx is not supported");
  node.integer("accuracy_level", 0);  // It permits less precision, and demands none.

  const int64_t blocks = divide_up(depth, block_size);
  require_same_element(a, node.input(2));
  Value* scales = widen(node, node.reshape(node.input(2), {columns, blocks}));
  Value* numbers = unpack(node, node.input(1), bits, columns, depth, blocks * block_size);
  const dfp::Dequantize dequantize{{.axis = 1, .block_size = block_size}};
  Value* zero_points = node.optional_input(3);
  Value* weights = nullptr;
  if (zero_points != nullptr && dfp::is_float(zero_points->type().element)) {
    Value* offsets = node.times(scales, widen(node, node.reshape(zero_points, {columns, blocks})));
    Value* block_of = node.over(node.iota(node.index(depth)), node.index(block_size));
    weights = node.minus(node.add(dequantize, {numbers, scales}), node.gather(offsets, block_of, 1));
  } else {
    if (zero_points != nullptr) {
      zero_points = unpack(node, zero_points, bits, columns, blocks, blocks);
    } else if (node.input(2)->constant() != nullptr) {
      Tensor middle(ElementType::kUint8, Ints{columns, blocks});
      std::ranges::fill(middle.elements<uint8_t>(), 1 << (bits - 1));
      zero_points = node.constant(std::move(middle));
    } else {
      zero_points = node.expand(node.like(numbers, 1 << (bits - 1)), node.ints({columns, blocks}));
    }
    weights = node.add(dequantize, {numbers, scales, zero_points});
  }

  Value* y = node.matmul(widen(node, a), node.transpose(weights, {1, 0}));
  if (Value* bias = node.optional_input(5)) y = node.plus(y, widen(node, node.reshape(bias, {columns})));
  set_narrowed_output(node, y);
}

}  // namespace mxflow::importer
