// The weights of an integer product, rearranged for its kernels.
#include "runtime/devices/cpu/weights/integer_weights.h"

#include <array>
#include <cstring>

#include "dfp-format/core/ops/narrow_products.h"

namespace mxflow::runtime::cpu {
namespace {

// The weights are taken in pieces of a row, whose loops have a length that the compiler can make vectors of.
constexpr int64_t kPiece = 16;
using Piece = std::array<int16_t, kPiece>;

// Up to kPiece neighbouring weights less their zero points, and then zeros.
class Centering {
 public:
  Centering(const StoredWeights& stored, int64_t column, int64_t count)
      : bytes_(stored.bytes + column), count_(std::min(count, kPiece)), flip_(stored.is_signed ? kSignBit : 0) {
    for (int64_t i = 0; stored.zero_points != nullptr && i < count_; ++i) {
      zero_points_[i] = stored.zero_points[stored.has_zero_point_list ? column + i : 0];
    }
  }

  Piece at(int64_t offset) const {
    std::array<uint8_t, kPiece> bytes{};
    if (count_ == kPiece) {
      std::memcpy(bytes.data(), bytes_ + offset, kPiece);
    } else {
      std::memcpy(bytes.data(), bytes_ + offset, count_);
    }
    Piece piece;
    for (int64_t i = 0; i < kPiece; ++i)
      piece[i] = static_cast<int16_t>((bytes[i] ^ flip_) - (zero_points_[i] ^ flip_));
    return piece;
  }

 private:
  const uint8_t* bytes_;
  int64_t count_;
  uint8_t flip_;
  std::array<uint8_t, kPiece> zero_points_{};
};

// Packs `count` columns, of up to a piece, into rows that lie `width` apart. Each step takes `per_step` rows of a tap.
void pack_piece(const IntegerShape& shape, const Centering& source, int per_step, int64_t count, int32_t* target,
                int64_t width, int32_t* sums) {
  const int bits = 32 / per_step;
  const uint32_t mask = UINT32_MAX >> (32 - bits);
  std::array<uint32_t, kPiece> totals{};
  for (int64_t tap = 0; tap < shape.taps; ++tap) {
    for (int64_t first = 0; first < shape.run; first += per_step, target += width) {
      std::array<uint32_t, kPiece> steps{};
      for (int part = 0; part < per_step && first + part < shape.run; ++part) {
        const Piece piece = source.at((tap * shape.run + first + part) * shape.output_channels());
        for (int64_t i = 0; i < kPiece; ++i) {
          steps[i] |= (piece[i] & mask) << (part * bits);
          totals[i] += piece[i];
        }
      }
      std::memcpy(target, steps.data(), count * sizeof(int32_t));
    }
  }
  std::memcpy(sums, totals.data(), count * sizeof(int32_t));
}

}  // namespace

IntegerShape::IntegerShape(const dfp::Op& op, const dfp::TensorType& weights) : run(weights.dim(-2).number()) {
  if (const auto* integer = op.as<dfp::IntegerConv>()) {
    const dfp::Ints& dilations = integer->conv.window.dilations;
    groups = integer->conv.groups;
    has_line_taps = groups == 1 && (dilations.empty() || dilations.back() == 1);
    if (has_line_taps) run *= weights.dim(-3).number();
  }
  columns = weights.dim(-1).number() / groups;
  taps = weights.element_count() / output_channels() / run;
}

// Two neighbouring products, with inputs of up to 255, fit 16 bits if their weights' sum is at most 128 in magnitude.
Packing IntegerWeights::best_packing(const IntegerShape& shape, const StoredWeights& stored,
                                     const IntegerKernels& kernels) {
  if (stored.is_signed && stored.zero_points == nullptr && kernels.sums_bytes_exactly) return Packing::kBytes;
  const int16_t largest_pair = kernels.sums_bytes_exactly ? INT16_MAX : 128;
  const int64_t stride = shape.output_channels();
  for (int64_t column = 0; column < stride; column += kPiece) {
    const Centering source(stored, column, stride - column);
    Piece faults{};
    for (int64_t tap = 0; tap < shape.taps; ++tap) {
      for (int64_t k = 0; k < shape.run; k += 2) {
        const Piece a = source.at((tap * shape.run + k) * stride);
        const Piece b = k + 1 < shape.run ? source.at((tap * shape.run + k + 1) * stride) : Piece();
        for (int64_t i = 0; i < kPiece; ++i) {
          const int beyond_byte = ((a[i] - INT8_MIN) | (b[i] - INT8_MIN)) >> 8;
          faults[i] = static_cast<int16_t>(faults[i] | beyond_byte | (largest_pair - std::abs(a[i] + b[i])) >> 15);
        }
      }
    }
    if (faults != Piece()) return Packing::kWords;
  }
  return Packing::kBytes;
}

int64_t IntegerWeights::sums_offset(const IntegerShape& shape, Packing packing, const Kernels& kernels) {
  return shape.is_depthwise() ? shape.taps * round_up(shape.groups, kernels.lanes)
                              : PanelLayout(shape.packed(packing), kernels).floats();
}

// A panel's sums are read in whole vectors, from any column on.
int64_t IntegerWeights::size(const IntegerShape& shape, Packing packing, const Kernels& kernels) {
  return sums_offset(shape, packing, kernels) + shape.output_channels() + kernels.lanes;
}

IntegerWeights::IntegerWeights(const IntegerShape& shape, Packing packing, const Kernels& kernels, int32_t* memory)
    : shape_(shape),
      packing_(packing),
      kernels_(kernels),
      memory_(memory),
      sums_(memory + sums_offset(shape, packing, kernels)) {}

void IntegerWeights::pack(const StoredWeights& stored) {
  std::fill_n(memory_, size(shape_, packing_, kernels_), 0);
  const auto pack_columns = [&](const PanelLayout::Panel& panel, int per_step) {
    for (int64_t first = 0; first < panel.columns; first += kPiece) {
      const int64_t count = std::min(kPiece, panel.columns - first);
      pack_piece(shape_, Centering(stored, panel.column + first, count), per_step, count,
                 memory_ + panel.offset + first, panel.width, sums_ + panel.column + first);
    }
  };
  if (shape_.is_depthwise()) {
    return pack_columns({.columns = shape_.groups, .width = round_up(shape_.groups, kernels_.lanes)}, 2);
  }
  const PanelLayout layout(shape_.packed(packing_), kernels_);
  for (int64_t index = 0; index < layout.panels(); ++index) {
    pack_columns(layout.panel(index), packing_ == Packing::kBytes ? 4 : 2);
  }
}

}  // namespace mxflow::runtime::cpu
