// Means and softmax along an axis.
#if defined(MXFLOW_KERNELS_REDUCTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_REDUCTION_INL_H
#undef MXFLOW_KERNELS_REDUCTION_INL_H
#else
#define MXFLOW_KERNELS_REDUCTION_INL_H
#endif

#include "runtime/devices/cpu/kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// The elements of up to a vector of lines, taken one vector at a time: `steps` vectors that lie `stride` apart.
// A single dense line is laid across the lanes instead, and then its lanes are combined at the end.
struct Lines {
  Lines(int64_t length, int64_t line_stride, int64_t columns)
      : is_dense(line_stride == 1),
        stride(is_dense ? kLanes : line_stride),
        steps(is_dense ? (length + kLanes - 1) / kLanes : length),
        lanes(is_dense ? kLanes : std::min(columns, kLanes)),
        last_lanes(is_dense ? length - (steps - 1) * kLanes : lanes) {}

  int64_t lanes_at(int64_t step) const { return step + 1 < steps ? lanes : last_lanes; }

  bool is_dense;
  int64_t stride;
  int64_t steps;
  int64_t lanes;
  int64_t last_lanes;
};

// Sums halves separately, so that rounding errors grow with the logarithm of the length.
inline Vector sum_of(const float* x, const Lines& lines, int64_t begin, int64_t end) {
  constexpr int64_t kLongestRun = 128;
  if (end - begin > kLongestRun) {
    const int64_t middle = begin + (end - begin) / 2;
    return hn::Add(sum_of(x, lines, begin, middle), sum_of(x, lines, middle, end));
  }
  Vector even = zero();
  Vector odd = zero();
  for (; begin + 2 <= end; begin += 2) {
    even = hn::Add(even, load(x + begin * lines.stride, lines.lanes));
    odd = hn::Add(odd, load(x + (begin + 1) * lines.stride, lines.lanes_at(begin + 1)));
  }
  if (begin < end) even = hn::Add(even, load(x + begin * lines.stride, lines.lanes_at(begin)));
  return hn::Add(even, odd);
}

HWY_INLINE Vector total_of(const float* x, const Lines& lines) {
  const Vector sums = sum_of(x, lines, 0, lines.steps);
  return lines.is_dense ? hn::SumOfLanes(Tag(), sums) : sums;
}

inline void mean(const float* x, int64_t length, int64_t stride, int64_t columns, float* result) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const Vector total = total_of(x + column, Lines(length, stride, columns - column));
    store(hn::Div(total, splat(static_cast<float>(length))), result + column, columns - column);
  }
}

// The peak may miss a NaN, which still spreads to its whole line through the sum.
inline void softmax(const float* x, int64_t length, int64_t stride, int64_t columns, float* result) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const Lines lines(length, stride, columns - column);
    const float* source = x + column;
    float* target = result + column;
    Vector peak = splat(-std::numeric_limits<float>::infinity());
    for (int64_t step = 0; step < lines.steps; ++step) {
      const int64_t lanes = lines.lanes_at(step);
      const Vector greater = hn::Max(peak, load(source + step * lines.stride, lanes));
      peak = lanes == kLanes ? greater : hn::IfThenElse(hn::FirstN(Tag(), lanes), greater, peak);
    }
    if (lines.is_dense) peak = hn::MaxOfLanes(Tag(), peak);
    for (int64_t step = 0; step < lines.steps; ++step) {
      const int64_t lanes = lines.lanes_at(step);
      store(quick_exp(hn::Sub(load(source + step * lines.stride, lanes), peak)), target + step * lines.stride, lanes);
    }
    const Vector scale = hn::Div(splat(1), total_of(target, lines));
    for (int64_t step = 0; step < lines.steps; ++step) {
      const int64_t lanes = lines.lanes_at(step);
      store(hn::Mul(load(target + step * lines.stride, lanes), scale), target + step * lines.stride, lanes);
    }
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
