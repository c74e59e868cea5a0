// Constant weights of 16 bits or fewer, rearranged for their kernels.
#include "runtime/devices/cpu/weights/narrow_weights.h"

#include <bit>
#include <cstring>

#include "dfp-format/core/ops/packed.h"
#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/passes/computed_constant.h"

namespace mxflow::runtime::cpu {
namespace {

// Fewer weights stay in the cache as floats, and save no memory worth the widening.
constexpr int64_t kLeastNarrowWeights = 1 << 14;
// Columns are taken so many at a time, in loops that the compiler can make vectors of. It divides the bytes of every
// strip.
constexpr int64_t kColumnsAtOnce = 8;

int shift_in_word(Coding coding, int64_t row) {
  return static_cast<int>(bits_of(coding) == 16 ? 16 * row : row % 4 * 8 + row / 4 * bits_of(coding));
}

// Some neighbouring columns of a stored matrix: the low bits of (element >> shift) ^ flip, in rows `stride` apart.
template <class T>
struct StoredColumns {
  const T* first;
  int64_t stride;
  int shift = 0;
  uint32_t flip = 0;
};

// Matrices [blocks, columns] in the matrix's own types.
struct BlockParameters {
  const std::byte* scales = nullptr;
  const std::byte* zero_points = nullptr;
};

// Packs `rows` rows of `count` columns into one word for each.
[[gnu::always_inline]] inline void pack_words(int /*bits*/, const StoredColumns<uint16_t>& source, const uint16_t* top,
                                              int64_t rows, int64_t count, std::byte* target) {
  std::array<uint32_t, kColumnsAtOnce> words{};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < count; ++i) words[i] |= uint32_t{top[row * source.stride + i]} << 16 * row;
  }
  std::memcpy(target, words.data(), 4 * count);
}

// The same from bytes. All columns go side by side through one integer for each byte of a word.
[[gnu::always_inline]] inline void pack_words(int bits, const StoredColumns<uint8_t>& source, const uint8_t* top,
                                              int64_t rows, int64_t count, std::byte* target) {
  using Integers = uint64_t __attribute__((vector_size(16)));
  using Bytes = uint8_t __attribute__((vector_size(16)));
  constexpr uint64_t kOnes = UINT64_MAX / UINT8_MAX;
  const auto load = [&](int64_t row) __attribute__((always_inline)) {
    uint64_t elements = 0;
    if (row < rows) std::memcpy(&elements, top + row * source.stride, count);
    return elements;
  };
  // Of two neighbouring bytes of each word, as `shift_in_word` has them.
  const auto pair_from = [&](int64_t first) __attribute__((always_inline)) {
    Integers all{};
#pragma GCC unroll 4
    for (int shift = 0; shift < 8; shift += bits) {
      const int64_t row = first + 4 * shift / bits;
      const uint64_t mask = ((1U << bits) - 1) * kOnes;
      const Integers masks{row < rows ? mask : 0, row + 1 < rows ? mask : 0};
      all |= (((Integers{load(row), load(row + 1)} >> source.shift) ^ source.flip * kOnes) & masks) << shift;
    }
    return std::bit_cast<Bytes>(all);
  };
  const Bytes low = pair_from(0);
  const Bytes high = pair_from(2);
  const Bytes even = __builtin_shufflevector(low, high, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const Bytes odd = __builtin_shufflevector(low, high, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  const Bytes words[]{__builtin_shufflevector(even, odd, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
                      __builtin_shufflevector(even, odd, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)};
  std::memcpy(target, words, 4 * count);
}

// Of the panel that starts at `column`. `columns_from(column)` gives the StoredColumns there.
template <class Columns>
void pack_panel(const NarrowMatrix& matrix, const Columns& columns_from, const BlockParameters& parameters,
                int64_t column, int64_t width, std::byte* target) {
  const int64_t count = std::min(width, matrix.columns - column);
  const int64_t per_word = rows_per_word(matrix.coding);
  const int bits = bits_of(matrix.coding);
  std::vector<decltype(columns_from(0))> pieces;
  for (int64_t i = 0; i < count; i += kColumnsAtOnce) pieces.push_back(columns_from(column + i));
  std::memset(target, 0, width * matrix.column_bytes());
  for (int64_t block = 0; block < matrix.blocks(); ++block) {
    for (const auto& [source, size] :
         {std::pair(parameters.scales, matrix.scale_bytes), {parameters.zero_points, matrix.zero_point_bytes}}) {
      if (size > 0) std::memcpy(target, source + (block * matrix.columns + column) * size, count * size);
      target += width * size;
    }
    const int64_t end = std::min(matrix.depth, (block + 1) * matrix.block_rows);
    for (int64_t word = 0, row = block * matrix.block_rows; row < end; ++word, row += per_word) {
      std::byte* words = target + 4 * width * word;
      const int64_t rows = std::min(per_word, end - row);
      if (matrix.coding == Coding::kFloat16) {
        for (int64_t i = 0; i < rows; ++i) {
          std::memcpy(words + 2 * width * i, pieces[0].first + (row + i) * pieces[0].stride, 2 * count);
        }
        continue;
      }
      for (int64_t i = 0; i < count; i += kColumnsAtOnce) {
        const auto& piece = pieces[i / kColumnsAtOnce];
        const auto* top = piece.first + row * piece.stride;
        const bool is_whole = rows == per_word && i + kColumnsAtOnce <= count;
        // With constants, the usual cases have no loop or branch left.
        constexpr int kStoredBits = 8 * sizeof *top;
        if (is_whole && bits == kStoredBits) {
          pack_words(kStoredBits, piece, top, 32 / kStoredBits, kColumnsAtOnce, words + 4 * i);
        } else if (kStoredBits == 8 && is_whole && bits == 4) {
          pack_words(4, piece, top, 8, kColumnsAtOnce, words + 4 * i);
        } else if (kStoredBits == 8 && is_whole) {
          pack_words(2, piece, top, 16, kColumnsAtOnce, words + 4 * i);
        } else {
          pack_words(bits, piece, top, rows, std::min(kColumnsAtOnce, count - i), words + 4 * i);
        }
      }
    }
    target += 4 * width * matrix.block_words;
  }
}

template <class Columns>
void pack_panels(const NarrowMatrix& matrix, const Columns& columns_from, const BlockParameters& parameters,
                 int64_t width, std::byte* panels) {
  for (int64_t column = 0; column < matrix.columns; column += width) {
    pack_panel(matrix, columns_from, parameters, column, width, panels + column * matrix.column_bytes());
  }
}

// `fill` is as for WeightMemory::keep, and gets the matrix with its blocks laid out.
std::unique_ptr<NarrowWeights> pack_narrow(NarrowMatrix matrix, int64_t width, WeightMemory& memory,
                                           const std::function<void(const NarrowMatrix&, std::byte*)>& fill) {
  const int64_t per_word = rows_per_word(matrix.coding);
  matrix.block_rows = std::min(matrix.block_rows, matrix.depth);
  const bool pads_to_spans = matrix.blocks() == 1 && matrix.scale_bytes > 0;
  matrix.block_words = round_up(matrix.block_rows, pads_to_spans ? kSpan : per_word) / per_word;
  auto packed = std::make_unique<NarrowWeights>();
  packed->matrix = matrix;
  packed->bytes = memory.keep<std::byte>(round_up(matrix.columns, width) * matrix.column_bytes(),
                                         [&](std::byte* panels) { fill(matrix, panels); });
  // All else follows from the node's operator and the types of its operands.
  packed->layout = 256 * (1 + static_cast<uint32_t>(matrix.coding)) + matrix.zero_point_bytes;
  return packed;
}

bool is_scaled_by_column(const ComputedConstant& source) {
  const auto* dequantize = source.op.as<dfp::Dequantize>();
  if (dequantize == nullptr || !dfp::is_byte(source.operands[0].type.element)) return false;
  const int64_t rank = source.type.rank();
  return dfp::is_per_tensor(source.operands[1].type) ||
         (dequantize->granularity.block_size == 0 &&
          dfp::normalize_axis(dequantize->granularity.axis, rank) == rank - 1);
}

void pack_bytes(const ComputedConstant& source, const NarrowMatrix& matrix, int64_t width, std::byte* panels) {
  const auto for_each_column = [&](size_t index) {
    const bool is_there = index < source.operands.size() && source.operands[index].load;
    std::vector<double> numbers = is_there ? dfp::to_doubles(source.operands[index].load()->view()) : std::vector{0.0};
    numbers.resize(matrix.columns, numbers[0]);
    return numbers;
  };
  const dfp::TensorPtr bytes = source.operands[0].load();
  const uint32_t flip = bytes->type() == ElementType::kInt8 ? kSignBit : 0;
  const Tensor scales = dfp::tensor_from_doubles(ElementType::kFloat32, {matrix.columns}, for_each_column(1));
  std::vector<double> points = for_each_column(2);
  for (double& point : points) point += flip;
  const Tensor zero_points = dfp::tensor_from_doubles(ElementType::kUint8, {matrix.columns}, points);
  const auto columns_from = [&](int64_t column) {
    return StoredColumns<uint8_t>{bytes->elements<uint8_t>().data() + column, matrix.columns, 0, flip};
  };
  pack_panels(matrix, columns_from, {scales.bytes().data(), zero_points.bytes().data()}, width, panels);
}

void pack_halves(const ComputedConstant& source, const NarrowMatrix& matrix, int64_t width, std::byte* panels) {
  const dfp::TensorPtr halves = source.operands[0].load();
  const auto columns_from = [&](int64_t column) {
    return StoredColumns<uint16_t>{reinterpret_cast<const uint16_t*>(halves->bytes().data()) + column, matrix.columns};
  };
  pack_panels(matrix, columns_from, {}, width, panels);
}

template <class T>
T read_at(const std::byte* bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

float read_half(const std::byte* bytes, int64_t index) {
  return static_cast<float>(static_cast<double>(read_at<dfp::Float16>(bytes, index)));
}

}  // namespace

const Packed* pack_blocks(const ir::Node& node, WeightStore& store) {
  using Index = dfp::PackedMatrix;
  const dfp::PackedMatrix& stored = *dfp::packed_matrix_of(node.op());
  ir::Value* weights = node.input(Index::kWeights);
  ir::Value* scales = node.input(Index::kScales);
  ir::Value* zero_points = node.input(Index::kZeroPoints);
  if (!scales->is_constant() || scales->type().element_count() == 0 ||
      (zero_points != nullptr && !zero_points->is_constant())) {
    return nullptr;
  }
  const bool has_codes = stored.codebook != dfp::Codebook::kIntegers;
  const auto size_of = [](const ir::Value* value) {
    return value != nullptr ? static_cast<int>(dfp::size_of(value->type().element)) : 0;
  };
  const NarrowMatrix matrix{.coding = has_codes          ? Coding::kCodes4
                                      : stored.bits == 8 ? Coding::kLevels8
                                      : stored.bits == 4 ? Coding::kLevels4
                                                         : Coding::kLevels2,
                            .depth = weights->type().dim(1).number(),
                            .columns = scales->type().dim(1).number(),
                            .block_rows = stored.block_size,
                            .scale_bytes = size_of(scales),
                            .zero_point_bytes = size_of(zero_points),
                            .codebook = has_codes ? dfp::values_of(stored.codebook).data() : nullptr};
  const dfp::Ints numbers{stored.block_size, static_cast<int64_t>(stored.codebook)};
  const int64_t width = store.kernels.panel_width;
  const auto fill = [&](const NarrowMatrix& laid_out, std::byte* panels) {
    const std::array tensors{weights->load(), scales->load(), zero_points != nullptr ? zero_points->load() : nullptr};
    const auto columns_from = [&](int64_t column) {
      return StoredColumns<uint8_t>{tensors[0]->elements<uint8_t>().data() + stored.byte_of(0, column, matrix.depth),
                                    stored.strip_bytes(), stored.shift_of(column)};
    };
    pack_panels(laid_out, columns_from, {tensors[1]->bytes().data(), tensors[2] ? tensors[2]->bytes().data() : nullptr},
                width, panels);
  };
  return store.share("blocks", {weights, scales, zero_points}, numbers, [&](WeightMemory& memory) {
    std::unique_ptr<NarrowWeights> packed = pack_narrow(matrix, width, memory, fill);
    packed->operands = 3;
    return packed;
  });
}

const NarrowWeights* pack_unwidened(const ir::Value& weights, const WeightShape& shape, WeightStore& store) {
  const ComputedConstant* source = ComputedConstant::behind(weights);
  const int64_t width = store.kernels.panel_width;
  if (source == nullptr || shape.groups > 1 || shape.by_column || shape.depth * shape.columns < kLeastNarrowWeights ||
      2 * round_up(shape.columns, width) > 3 * shape.columns ||
      source->operands[0].type.shape != weights.type().shape) {
    return nullptr;
  }
  const ElementType stored = source->operands[0].type.element;
  const bool is_half = source->op.as<dfp::Cast>() != nullptr && dfp::is_half(stored);
  if (!is_half && !is_scaled_by_column(*source)) return nullptr;
  const NarrowMatrix matrix{.coding = !is_half                          ? Coding::kLevels8
                                      : stored == ElementType::kFloat16 ? Coding::kFloat16
                                                                        : Coding::kBfloat16,
                            .depth = shape.depth,
                            .columns = shape.columns,
                            .block_rows = shape.depth,
                            .scale_bytes = is_half ? 0 : 4,
                            .zero_point_bytes = is_half ? 0 : 1};
  const Packed* packed = store.share("unwidened", {&weights}, {}, [&](WeightMemory& memory) {
    return pack_narrow(matrix, width, memory, [&](const NarrowMatrix& laid_out, std::byte* panels) {
      (is_half ? pack_halves : pack_bytes)(*source, laid_out, width, panels);
    });
  });
  return static_cast<const NarrowWeights*>(packed);
}

Upcoming rows_after(const NarrowMatrix& matrix, const std::byte* panel, Range done, int64_t panel_width) {
  const double row_bytes = static_cast<double>(matrix.column_bytes() * panel_width) / static_cast<double>(matrix.depth);
  const auto bytes_of = [&](int64_t rows) {
    return static_cast<int64_t>(static_cast<double>(std::min(rows, matrix.depth)) * row_bytes);
  };
  return {panel + bytes_of(done.end), bytes_of(done.size())};
}

void read_column(const NarrowMatrix& matrix, const void* panels, int64_t column, int64_t panel_width, float* result) {
  const std::byte* block = panel_at(matrix, panels, column, panel_width);
  const int64_t lane = column % panel_width;
  const int per_word = rows_per_word(matrix.coding);
  const uint32_t mask = (1U << bits_of(matrix.coding)) - 1;
  for (int64_t top = 0; top < matrix.depth; top += matrix.block_rows, block += matrix.block_bytes() * panel_width) {
    const std::byte* points = block + matrix.scale_bytes * panel_width;
    const std::byte* words = points + matrix.zero_point_bytes * panel_width;
    const float scale = matrix.scale_bytes == 4   ? read_at<float>(block, lane)
                        : matrix.scale_bytes == 2 ? read_half(block, lane)
                                                  : 1;
    const float point = matrix.zero_point_bytes == 4   ? read_at<float>(points, lane)
                        : matrix.zero_point_bytes == 1 ? static_cast<float>(read_at<uint8_t>(points, lane))
                                                       : static_cast<float>(mask + 1) / 2;
    const int64_t rows = std::min(matrix.block_rows, matrix.depth - top);
    for (int64_t first = 0; first < rows; first += per_word, words += 4 * panel_width) {
      const auto word = read_at<uint32_t>(words, lane);
      for (int64_t row = 0; row < std::min<int64_t>(per_word, rows - first); ++row) {
        const uint32_t bits = word >> shift_in_word(matrix.coding, row) & mask;
        *result++ = matrix.coding == Coding::kFloat16    ? read_half(words, row * panel_width + lane)
                    : matrix.coding == Coding::kBfloat16 ? std::bit_cast<float>(bits << 16)
                    : matrix.coding == Coding::kCodes4   ? matrix.codebook[bits] * scale
                                                         : (static_cast<float>(bits) - point) * scale;
      }
    }
  }
}

}  // namespace mxflow::runtime::cpu
