// Winograd's transforms of inputs and of products. The points come in pairs +p and -p, so even and odd terms are
// summed once for both.
#if defined(MXFLOW_KERNELS_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_WINOGRAD_INL_H
#undef MXFLOW_KERNELS_WINOGRAD_INL_H
#else
#define MXFLOW_KERNELS_WINOGRAD_INL_H
#endif

#include "runtime/devices/cpu/microkernels/kernels.h"
#include "runtime/devices/cpu/microkernels/vector-inl.h"
#include "runtime/devices/cpu/microkernels/winograd_points.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// The coefficients, lowest first, of the product of (y - p * p) over all points but `skipped`.
constexpr std::array<float, 5> product_of_squares(int size, int skipped) {
  std::array<double, 5> product{1};
  for (int pair = 0; pair < size / 2 - 1; ++pair) {
    if (pair == skipped) continue;
    const double square = double{winograd_points(size)[pair]} * winograd_points(size)[pair];
    for (int power = 4; power >= 0; --power) {
      product[power] = (power > 0 ? product[power - 1] : 0) - square * product[power];
    }
  }
  std::array<float, 5> rounded{};
  for (int power = 0; power < 5; ++power) rounded[power] = static_cast<float>(product[power]);
  return rounded;
}

template <int kSize>
struct Transform {
  static constexpr int kPairs = kSize / 2 - 1;
  static constexpr std::array<float, 4> kPoints = winograd_points(kSize);
  // One for each pair, and then the one that skips none.
  static constexpr std::array kProducts{product_of_squares(kSize, 0), product_of_squares(kSize, 1),
                                        product_of_squares(kSize, 2), product_of_squares(kSize, 3),
                                        product_of_squares(kSize, 4)};
  static constexpr auto kPowers = [] {
    std::array<std::array<float, kSize>, 4> powers{};
    for (int pair = 0; pair < kPairs; ++pair) {
      double power = 1;
      for (int i = 0; i < kSize; ++i, power *= kPoints[pair]) powers[pair][i] = static_cast<float>(power);
    }
    return powers;
  }();

  // Every other input from `first` on, weighted by a polynomial whose highest coefficient is 1.
  static HWY_INLINE Vector combine(const Vector (&inputs)[kSize], int first, int product, int degree) {
    Vector sum = inputs[first + 2 * degree];
#pragma GCC unroll 8
    for (int power = 0; power < degree; ++power) {
      sum = hn::MulAdd(inputs[first + 2 * power], splat(kProducts[product][power]), sum);
    }
    return sum;
  }

  // Reads `read(i)` for each input, and calls `write(point, value)` for each point.
  template <class Read, class Write>
  static HWY_INLINE void forward(const Read& read, const Write& write) {
    Vector inputs[kSize];
#pragma GCC unroll 16
    for (int i = 0; i < kSize; ++i) inputs[i] = read(i);
    write(0, combine(inputs, 0, 4, kPairs));
#pragma GCC unroll 4
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector even = combine(inputs, 2, pair, kPairs - 1);
      const Vector odd = combine(inputs, 1, pair, kPairs - 1);
      write(1 + 2 * pair, hn::MulAdd(odd, splat(kPoints[pair]), even));
      write(2 + 2 * pair, hn::NegMulAdd(odd, splat(kPoints[pair]), even));
    }
    write(kSize - 1, combine(inputs, 1, 4, kPairs));
  }

  // Reads `read(point)` for each point, and calls `write(i, value)` for the first `wanted` of a tile's outputs.
  template <class Read, class Write>
  static HWY_INLINE void backward(int64_t outputs, int64_t wanted, const Read& read, const Write& write) {
    Vector sums[kPairs];
    Vector differences[kPairs];
    Vector value = read(0);
#pragma GCC unroll 4
    for (int pair = 0; pair < kPairs; ++pair) {
      const Vector plus = read(1 + 2 * pair);
      const Vector minus = read(2 + 2 * pair);
      sums[pair] = hn::Add(plus, minus);
      differences[pair] = hn::Sub(plus, minus);
      value = hn::Add(value, sums[pair]);
    }
    write(0, value);
    const Vector last = read(kSize - 1);
#pragma GCC unroll 16
    for (int i = 1; i < kSize - 1; ++i) {
      if (i >= wanted) break;
      value = i + 1 == outputs ? last : zero();
#pragma GCC unroll 4
      for (int pair = 0; pair < kPairs; ++pair) {
        value = hn::MulAdd(i % 2 == 0 ? sums[pair] : differences[pair], splat(kPowers[pair][i]), value);
      }
      write(i, value);
    }
  }
};

// Returns the sum of the squares of each channel's inputs.
template <int kSize, bool kIsSquare>
HWY_INLINE Vector transform_input(const float* const* pixels, int64_t channel, int64_t lanes, float* target,
                                  int64_t stride, int64_t lookahead) {
  Vector squares[2] = {zero(), zero()};  // One would be too long a chain of additions.
  const auto take = [&](int index, const float* pixel) MXFLOW_INLINE_LAMBDA {
    const Vector value = load(pixel + channel, lanes);
    // A line is read in order, which the CPU foresees by itself.
    if constexpr (kIsSquare) {
      const uintptr_t ahead = reinterpret_cast<uintptr_t>(pixel + channel) + lookahead * sizeof(float);
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the input, where a pointer may not.
      __builtin_prefetch(reinterpret_cast<const void*>(ahead));
    }
    squares[index % 2] = hn::MulAdd(value, value, squares[index % 2]);
    return value;
  };
  const auto put = [&](int /*point*/, Vector value) MXFLOW_INLINE_LAMBDA {
    conceal(target);
    store(value, target);
    target += stride;
  };
  if constexpr (kIsSquare) {
    Vector between[kSize][kSize];
#pragma GCC unroll 1
    for (int x = 0; x < kSize; ++x) {
      Transform<kSize>::forward([&](int y) MXFLOW_INLINE_LAMBDA { return take(y, pixels[y * kSize + x]); },
                                [&](int y, Vector value) MXFLOW_INLINE_LAMBDA { between[y][x] = value; });
    }
#pragma GCC unroll 1
    for (int y = 0; y < kSize; ++y) {
      Transform<kSize>::forward([&](int x) MXFLOW_INLINE_LAMBDA { return between[y][x]; }, put);
    }
  } else {
    Transform<kSize>::forward([&](int x) MXFLOW_INLINE_LAMBDA { return take(x, pixels[x]); }, put);
  }
  return hn::Add(squares[0], squares[1]);
}

// The lanes add up to the pixel's energy.
HWY_INLINE Vector energy_of(const WinogradInputs& layer, const float* pixel) {
  Vector energy = zero();
  along_row(layer.channels, [&](int64_t channel, int64_t lanes) MXFLOW_INLINE_LAMBDA {
    const Vector value = load(pixel + channel, lanes);
    energy = hn::MulAdd(hn::Mul(value, value), load(layer.gains + channel, lanes), energy);
  });
  return energy;
}

template <int kSize, bool kIsSquare>
bool transform_inputs(const WinogradInputs& given, const float* const* pixels, float* result) {
  const WinogradInputs layer = given;
  Vector whole = zero();
  along_row(layer.channels, [&](int64_t channel, int64_t lanes) MXFLOW_INLINE_LAMBDA {
    const Vector squares = transform_input<kSize, kIsSquare>(pixels, channel, lanes, result + channel,
                                                             layer.point_stride, layer.lookahead);
    whole = hn::MulAdd(squares, load(layer.gains + channel, lanes), whole);
  });
  // The least of each lane is a bound on every probe, and takes only one sum across the lanes.
  Vector least = whole;
  for (int64_t probe = 0; probe < layer.probe_count; ++probe) {
    least = hn::Min(least, energy_of(layer, pixels[layer.probes[probe]]));
  }
  return hn::GetLane(hn::SumOfLanes(Tag(), hn::NegMulAdd(whole, splat(1 / layer.most_ratio), least))) >= 0;
}

template <int kPixels>
void measure_energies(const WinogradInputs& layer, const float* const* pixels, float* energies) {
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    energies[pixel] = hn::GetLane(hn::SumOfLanes(Tag(), energy_of(layer, pixels[pixel])));
  }
}

template <int kSize, bool kIsSquare>
HWY_INLINE void transform_product(const WinogradProducts& block, const WinogradTile& tile, const float* source,
                                  int64_t column, int64_t lanes) {
  const Vector bias = block.bias != nullptr ? load(block.bias + column, lanes) : zero();
  const Vector low = splat(block.clamp.low);
  const Vector high = splat(block.clamp.high);
  const int64_t stride = block.point_stride;
  const auto finish_row = [&](int64_t place, const auto& read) MXFLOW_INLINE_LAMBDA {
    Transform<kSize>::backward(block.outputs, tile.width, read, [&](int /*x*/, Vector value) MXFLOW_INLINE_LAMBDA {
      conceal(place);
      value = hn::Add(value, bias);
      if (block.residual != nullptr) value = hn::Add(value, load(block.residual + place, lanes));
      store(clamp(value, low, high), block.output + place, lanes);
      place += block.x_stride;
    });
  };
  if constexpr (kIsSquare) {
    Vector between[kSize][kSize];
#pragma GCC unroll 1
    for (int x = 0; x < kSize; ++x, source += stride) {
      Transform<kSize>::backward(
          block.outputs, tile.height, [&](int y) MXFLOW_INLINE_LAMBDA { return load(source + y * kSize * stride); },
          [&](int y, Vector value) MXFLOW_INLINE_LAMBDA { between[y][x] = value; });
    }
#pragma GCC unroll 1
    for (int y = 0; y < tile.height; ++y) {
      finish_row(tile.offset + y * block.y_stride + column, [&](int x) MXFLOW_INLINE_LAMBDA { return between[y][x]; });
    }
  } else {
    finish_row(tile.offset + column, [&](int x) MXFLOW_INLINE_LAMBDA { return load(source + x * stride); });
  }
}

template <int kSize, bool kIsSquare>
void transform_products(const WinogradProducts& given) {
  const WinogradProducts block = given;  // Stores cannot change a copy, so it need not be read again after each.
  for (int64_t index = 0; index < block.tile_count; ++index) {
    const WinogradTile tile = block.tiles[index];
    along_row(block.columns, [&](int64_t column, int64_t lanes) MXFLOW_INLINE_LAMBDA {
      transform_product<kSize, kIsSquare>(block, tile, block.products + index * block.tile_stride + column, column,
                                          lanes);
    });
  }
}

template <int kSize, bool kIsSquare>
constexpr WinogradKernels kWinograd{transform_inputs<kSize, kIsSquare>,
                                    measure_energies<kIsSquare ? kSize * kSize : kSize>,
                                    transform_products<kSize, kIsSquare>};

inline WinogradKernels find_winograd(int64_t size, bool is_square) {
  if (is_square) return size == 4 ? kWinograd<4, true> : kWinograd<6, true>;
  return size == 6 ? kWinograd<6, false> : size == 8 ? kWinograd<8, false> : kWinograd<10, false>;
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
