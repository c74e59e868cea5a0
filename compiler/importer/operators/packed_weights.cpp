// Importing ONNX Runtime's operators whose weights are packed several to a byte.
#include <algorithm>
#include <numeric>

#include "compiler/importer/data_type.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/ir/blocked_matrix.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

constexpr int64_t kByteBits = 8;
// The level that lets a product round its input to 8 bits.
constexpr int64_t kInt8Accuracy = 4;

int64_t read_size(NodeContext& node, std::string_view name, std::optional<int64_t> fallback = {}) {
  const auto size = fallback ? node.integer(name, *fallback) : node.require<int64_t>(name);
  if (size < 1 || size > dfp::kMaxElements) invalid("attribute {} is {}, which is out of range", quote(name), size);
  return size;
}

int64_t read_bits(NodeContext& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != kByteBits) unsupported("weights of {} bits are not supported", bits);
  return bits;
}

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The constant that has the value's elements, in any shape. Tied weights come through a reshape.
const Tensor* constant_behind(const Value* value) {
  while (value->producer() != nullptr && value->producer()->op().signature().is_view)
    value = value->producer()->input(0);
  return value->constant();
}

Value* as_packed(Value* bytes) {
  if (bytes->type().element != ElementType::kUint8) {
    invalid("packed numbers must be uint8, not {}", to_string(bytes->type()));
  }
  return bytes;
}

// Number `index` of a run that has its low bits first.
int number_at(const uint8_t* bytes, int64_t bits, int64_t index) {
  return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

template <int kBits>
void unpack_run(const uint8_t* bytes, int64_t count, uint8_t* numbers) {
  constexpr int kPerByte = kByteBits / kBits;
  // A fixed length, and arrays that cannot overlap, let the compiler use vectors.
  constexpr int kBytes = 16;
  std::array<uint8_t, kBytes> given;
  std::array<uint8_t, size_t{kBytes} * kPerByte> parts;
  for (; count >= std::ssize(parts); count -= parts.size(), bytes += kBytes) {
    std::copy_n(bytes, kBytes, given.begin());
    for (int byte = 0; byte < kBytes; ++byte) {
#pragma GCC unroll 4
      for (int i = 0; i < kPerByte; ++i) parts[byte * kPerByte + i] = number_at(&given[byte], kBits, i);
    }
    numbers = std::ranges::copy(parts, numbers).out;
  }
  for (int64_t i = 0; i < count; ++i) numbers[i] = number_at(bytes, kBits, i);
}

// The uint8 matrix [rows, columns] that `bytes` holds, in rows with room for `room` numbers.
Value* unpack(NodeContext& node, Value* bytes, int64_t bits, int64_t rows, int64_t columns, int64_t room) {
  const int64_t row_bytes = divide_up(room * bits, kByteBits);
  Value* numbers = node.reshape(as_packed(bytes), {rows, row_bytes, 1});
  // Folding would not let a large constant grow so. The pass pack_weights packs it again.
  if (const Tensor* packed = constant_behind(bytes)) {
    Tensor matrix(ElementType::kUint8, Ints{rows, columns});
    uint8_t* target = matrix.elements<uint8_t>().data();
    const auto unpack_row = bits == 2 ? unpack_run<2> : bits == 4 ? unpack_run<4> : unpack_run<kByteBits>;
    for (int64_t row = 0; row < rows; ++row) {
      unpack_row(packed->elements<uint8_t>().data() + row * row_bytes, columns, target + row * columns);
    }
    return node.constant(std::move(matrix));
  }
  if (bits < kByteBits) {
    Ints shifts;
    for (int64_t shift = 0; shift < kByteBits; shift += bits) shifts.push_back(shift);
    numbers = node.binary(dfp::BinaryFunction::kShiftRight, numbers, node.cast(node.ints(shifts), ElementType::kUint8));
    numbers = node.binary(dfp::BinaryFunction::kAnd, numbers, node.like(numbers, (1 << bits) - 1));
  }
  return node.slice(node.reshape(numbers, {rows, -1}), 1, 0, columns);
}

// Such a view's type says what its source must hold, but is checked against that only once its target is folded.
const Tensor& elements_of(const Value* value, int64_t count) {
  const Tensor& tensor = *constant_behind(value);
  if (tensor.element_count() != count) {
    invalid("{} does not have the {} elements that the attributes ask for", to_string(dfp::TensorType::of(tensor)),
            count);
  }
  return tensor;
}

class NBitsProduct {
 public:
  explicit NBitsProduct(NodeContext& node)
      : node_(node),
        depth_(read_size(node, "K")),
        columns_(read_size(node, "N")),
        format_{read_size(node, "block_size"), read_bits(node)},
        blocks_(format_.blocks(depth_)),
        weights_(as_packed(node.input(1))),
        scales_(node.reshape(node.input(2), {columns_, blocks_})),
        zero_points_(node.optional_input(3)),
        groups_(node.optional_input(4)),
        may_round_(node.integer("accuracy_level", 0) == kInt8Accuracy) {
    require_same_element(node.input(0), scales_);
    if (zero_points_ != nullptr) {
      zero_points_ = dfp::is_float(zero_points_->type().element)
                         ? node.reshape(zero_points_, {columns_, blocks_})
                         : unpack(node, zero_points_, format_.bits, columns_, blocks_, blocks_);
    }
    if (groups_ != nullptr) as_integer(groups_);
  }

  int64_t columns() const { return columns_; }

  Value* of(Value* a) const {
    const auto is_known = [](const Value* value) { return value == nullptr || constant_behind(value) != nullptr; };
    const bool is_constant = std::ranges::all_of(std::array{weights_, scales_, zero_points_, groups_}, is_known);
    return is_constant ? with_constants(a) : node_.matmul(a, node_.transpose(computed_matrix(), {1, 0}));
  }

 private:
  // The block whose scale each row takes.
  Ints groups_of_rows() const {
    Ints groups(depth_);
    for (int64_t row = 0; row < depth_; ++row) groups[row] = row / format_.block_size;
    if (groups_ == nullptr) return groups;
    const Ints given = dfp::to_ints(constant_behind(groups_)->view());
    if (std::ssize(given) < depth_) invalid("g_idx has {} elements, for {} rows", given.size(), depth_);
    for (int64_t row = 0; row < depth_; ++row) {
      groups[row] = given[row];
      if (given[row] < 0 || given[row] >= blocks_)
        invalid("g_idx has {}, and there are {} blocks", given[row], blocks_);
    }
    return groups;
  }

  // The rows are sorted by their groups, and the input likewise. A block is as long as all groups allow.
  Value* with_constants(Value* a) const {
    const int64_t row_bytes = divide_up(blocks_ * format_.block_size * format_.bits, kByteBits);
    const uint8_t* bytes =
        elements_of(weights_, dfp::element_count(Ints{columns_, row_bytes})).elements<uint8_t>().data();
    const Ints groups = groups_of_rows();
    Ints rows(depth_);
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::stable_sort(rows, {}, [&](int64_t row) { return groups[row]; });
    dfp::PackedMatrix format = format_;
    for (int64_t place = 1; place < depth_; ++place) {
      if (groups[rows[place]] != groups[rows[place - 1]]) format.block_size = std::gcd(format.block_size, place);
    }
    const auto by_block = [&](const Value* parameters) {
      if (parameters == nullptr) return std::vector<double>();
      std::vector<double> given = ir::transposed(elements_of(parameters, columns_ * blocks_), columns_);
      if (groups_ == nullptr) return given;
      std::vector<double> sorted;
      for (int64_t place = 0; place < depth_; place += format.block_size) {
        const auto first = given.begin() + groups[rows[place]] * columns_;
        sorted.insert(sorted.end(), first, first + columns_);
      }
      return sorted;
    };
    const auto level_at = [bytes, row_bytes, bits = format.bits, order = rows.data()](int64_t row, int64_t column) {
      return number_at(bytes + column * row_bytes, bits, order[row]);
    };
    const bool is_in_order = std::ranges::is_sorted(rows);
    std::optional<Tensor> weights;
    if (is_in_order) weights = ir::pack_by_tiles(format, depth_, columns_, {bytes, row_bytes, format.bits});
    if (!weights) weights = format.pack(depth_, columns_, level_at);
    const ir::BlockedMatrix matrix(format, std::move(*weights), columns_, by_block(scales_), by_block(zero_points_));
    if (!is_in_order) {
      if (a->type().has_rank() && conflict(a->type().dim(-1), depth_)) {
        invalid("the input is {}, but K is {}", to_string(a->type()), depth_);
      }
      a = node_.gather(a, node_.ints(rows), -1);
    }
    return node_.add(dfp::PackedMatMul{format, may_round_}, matrix.operands_after(a, node_.graph()));
  }

  // [columns, depth]
  Value* computed_matrix() const {
    NodeContext& node = node_;
    Value* block_of = groups_ != nullptr ? node.slice(groups_, 0, int64_t{0}, depth_)
                                         : node.over(node.iota(node.index(depth_)), node.index(format_.block_size));
    const auto by_row = [&](Value* parameters) {
      return node.gather(node.cast(parameters, ElementType::kFloat32), block_of, 1);
    };
    Value* levels = node.cast(unpack(node, weights_, format_.bits, columns_, depth_, blocks_ * format_.block_size),
                              ElementType::kFloat32);
    Value* middle = zero_points_ != nullptr ? by_row(zero_points_) : node.like(levels, format_.usual_zero_point());
    return node.times(node.minus(levels, middle), by_row(scales_));
  }

  NodeContext& node_;
  int64_t depth_;
  int64_t columns_;
  dfp::PackedMatrix format_;
  int64_t blocks_;
  Value* weights_;
  Value* scales_;       // These two are [columns, blocks].
  Value* zero_points_;  // These two may be null.
  Value* groups_;
  bool may_round_;
};

void import_matmul_nbits(NodeContext& node) {
  if (node.integer("weight_prepacked", 0) != 0) unsupported("weights in a GPU's layout are not supported");
  Value* a = widen(node, as_float(node.input(0)));
  const NBitsProduct product(node);
  Value* y = product.of(a);
  if (Value* bias = node.optional_input(5)) y = node.plus(y, widen(node, node.reshape(bias, {product.columns()})));
  set_narrowed_output(node, y);
}

// The blocks run through the flattened matrix [N, K], and a byte has its high half first.
void import_matmul_bnb4(NodeContext& node) {
  Value* a = widen(node, as_float(node.input(0)));
  const int64_t inputs = read_size(node, "K");
  const int64_t outputs = read_size(node, "N");
  const int64_t block_size = read_size(node, "block_size");
  const auto kind = node.require<int64_t>("quant_type");
  if (kind != 0 && kind != 1) invalid("attribute 'quant_type' must be 0 or 1, not {}", kind);
  node.flag("training_mode");  // The product is the same.
  const bool is_transposed = node.flag("transB", true);
  if (constant_behind(as_packed(node.input(1))) == nullptr || constant_behind(as_float(node.input(2))) == nullptr) {
    unsupported("the weights and their scales must be constant");
  }
  const int64_t count = dfp::element_count(Ints{inputs, outputs});
  const uint8_t* bytes = elements_of(node.input(1), divide_up(count, 2)).elements<uint8_t>().data();
  const std::vector<double> given = dfp::to_doubles(elements_of(node.input(2), divide_up(count, block_size)).view());

  const int64_t depth = is_transposed ? inputs : outputs;
  const int64_t columns = count / depth;
  const auto index_of = [=](int64_t row, int64_t column) {
    return is_transposed ? column * inputs + row : row * inputs + column;
  };
  const dfp::PackedMatrix format{.block_size = is_transposed ? std::gcd(inputs, block_size) : 1,
                                 .codebook = kind == 1 ? dfp::Codebook::kNf4 : dfp::Codebook::kFp4};
  std::vector<double> scales;
  for (int64_t row = 0; row < depth; row += format.block_size) {
    for (int64_t column = 0; column < columns; ++column) scales.push_back(given[index_of(row, column) / block_size]);
  }
  const auto level_at = [=](int64_t row, int64_t column) { return number_at(bytes, 4, index_of(row, column) ^ 1); };
  const ir::BlockedMatrix matrix(format, format.pack(depth, columns, level_at), columns, scales);
  set_narrowed_output(node, node.add(dfp::PackedMatMul{format}, matrix.operands_after(a, node.graph())));
}

// With the numbers of its last axis unpacked, of which there are `count`.
Value* unpack_last_axis(NodeContext& node, Value* bytes, int64_t bits, Ints sizes, int64_t count) {
  sizes.back() = 1;
  Value* numbers = unpack(node, bytes, bits, dfp::element_count(sizes), count, count);
  sizes.back() = count;
  return sizes.size() == 2 ? numbers : node.reshape(numbers, sizes);
}

void import_gather_block_quantized(NodeContext& node) {
  const std::optional<NarrowType> narrow = node.accept_narrow(0);
  if (narrow && (narrow->is_float() || narrow->bits != 4)) unsupported("a table of {} is not supported", narrow->name);
  if (node.accept_narrow(3) != narrow && node.optional_input(3) != nullptr) {
    invalid("the zero points must have the table's type");
  }
  Value* table = node.input(0);
  Value* scales = as_float(node.input(2));
  Value* zero_points = node.optional_input(3);
  const int64_t bits = read_bits(node);
  const dfp::Granularity granularity{node.integer("quantize_axis", 1), read_size(node, "block_size", 128)};
  if (!narrow) {
    if (!table->type().is_static() || !scales->type().is_static() || table->type().element_count() == 0 ||
        table->type().rank() == 0 || scales->type().rank() == 0) {
      unsupported("a packed table and its scales must have static shapes, with elements");
    }
    const Ints by_block = scales->type().sizes();
    table =
        unpack_last_axis(node, table, bits, table->type().sizes(), table->type().dim(-1).number() * kByteBits / bits);
    if (zero_points != nullptr) {
      zero_points = unpack_last_axis(node, zero_points, bits, by_block, by_block.back());
    } else {
      Tensor middle(ElementType::kUint8, by_block);
      std::ranges::fill(middle.elements<uint8_t>(), 1 << (bits - 1));
      zero_points = node.constant(std::move(middle));
    }
  }
  Value* wide = node.add(dfp::Dequantize{granularity}, {table, scales, zero_points});
  node.set_output(node.gather(wide, node.input(1), node.integer("gather_axis", 0)));
}

}  // namespace

OnnxOperators packed_weight_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized", import_gather_block_quantized, 1, "Tables of 8- and 4-bit floats"},
      {"com.microsoft.MatMulBnb4", import_matmul_bnb4, 1, "Weights that are not constant"},
      {"com.microsoft.MatMulNBits", import_matmul_nbits, 1,
       "Prepacked or empty weights, and bits other than 2, 4 or 8"},
  };
}

}  // namespace mxflow::importer
