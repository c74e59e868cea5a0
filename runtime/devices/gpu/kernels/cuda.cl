// The part of OpenCL C that the kernels use, and the words of opencl.cl, in CUDA C++. It needs no header. LANES is 4.

namespace kernels {
// clang-format off
#define END_OF_KERNELS }
// clang-format on

#define KERNEL extern "C" __global__ void
#define KERNEL_OF_SIZE(items) KERNEL __launch_bounds__(items)
#define MEMBER __device__ __forceinline__
#define INLINE static MEMBER

#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define meet() __syncthreads()

#define TENSOR(name) uchar* name##_bytes
#define ELEMENTS(type, name) ((type*)name##_bytes)
// Without this, each thread would copy an argument whose address is taken.
#define BY_VALUE(type) const __grid_constant__ struct type
#define MAKE(type, ...) type(__VA_ARGS__)

#undef INFINITY
#undef FLT_MAX
#undef UINT_MAX
#undef LONG_MAX
#undef LONG_MIN
#define INFINITY __uint_as_float(0x7f800000)
#define FLT_MAX 0x1.fffffep127f
#define UINT_MAX 0xffffffffu
#define LONG_MAX 0x7fffffffffffffffL
#define LONG_MIN (-LONG_MAX - 1)
#define M_SQRT2_F 1.41421356237f
#define M_SQRT1_2_F 0.70710678119f
#define M_2_SQRTPI_F 1.12837916710f

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t;
static_assert(sizeof(long) == 8 && LANES == 4);

INLINE uint get_local_id(int) { return threadIdx.x; }
INLINE uint get_local_size(int) { return blockDim.x; }
INLINE uint get_group_id(int) { return blockIdx.x; }
INLINE uint get_global_id(int) { return blockIdx.x * blockDim.x + threadIdx.x; }

// clang-format off
template <class T> INLINE T min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T max(T a, T b) { return b > a ? b : a; }
template <class T> INLINE T clamp(T x, T low, T high) { return min(max(x, low), high); }
// clang-format on
INLINE uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
INLINE float as_float(uint bits) { return __uint_as_float(bits); }
INLINE uint as_uint(float x) { return __float_as_uint(x); }

struct half {
  ushort bits;
};

// The multiplication moves the exponent, also of a subnormal number.
INLINE float vload_half(size_t index, const half* source) {
  const uint bits = source[index].bits;
  const uint rest = (bits & 0x7fff) << 13;
  return as_float((bits & 0x8000) << 16 |
                  (rest >= 0x0f800000 ? rest | 0x7f800000 : as_uint(as_float(rest) * 0x1p112f)));
}

// To the nearest, with ties to even. Adding 0.5 rounds a small number to a multiple of 2^-24.
INLINE void vstore_half(float x, size_t index, half* target) {
  const uint size = as_uint(x) & 0x7fffffff;
  const uint bits = size > 0x7f800000    ? 0x7e00
                    : size >= 0x47800000 ? 0x7c00
                    : size < 0x38800000  ? as_uint(as_float(size) + 0.5f) - as_uint(0.5f)
                                         : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  target[index].bits = (as_uint(x) >> 16 & 0x8000) | bits;
}

struct __align__(8) int2 {
  int x, y;
};
struct __align__(8) uint2 {
  uint x, y;
};
struct __align__(16) uint4 {
  uint x, y, z, w;
};

template <class T>
struct __align__(4 * sizeof(T)) Four {
  Four() = default;
  MEMBER Four(T all) : x(all), y(all), z(all), w(all) {}
  MEMBER Four(T x, T y, T z, T w = T()) : x(x), y(y), z(z), w(w) {}

  T x, y, z, w;
};
typedef Four<float> vec;
typedef Four<int> int3;
typedef Four<int> int4;
typedef Four<bool> mask;

#define LANEWISE(Result, Operand, op) \
  INLINE Result operator op(Operand a, Operand b) { return Result(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); }
#define ARITHMETIC(Type, op) \
  LANEWISE(Type, Type, op) INLINE void operator op##=(Type& a, Type b) { a = a op b; }
// clang-format off
ARITHMETIC(vec, +) ARITHMETIC(vec, -) ARITHMETIC(vec, *) ARITHMETIC(vec, /) ARITHMETIC(int4, +) ARITHMETIC(int4, *)
LANEWISE(mask, vec, <) LANEWISE(mask, vec, >) LANEWISE(mask, vec, ==) LANEWISE(mask, vec, !=)
LANEWISE(mask, mask, |) LANEWISE(mask, mask, ==)
INLINE vec operator-(vec a) { return vec(-a.x, -a.y, -a.z, -a.w); }
// clang-format on

INLINE vec pick(mask is, vec yes, vec no) {
  return vec(is.x ? yes.x : no.x, is.y ? yes.y : no.y, is.z ? yes.z : no.z, is.w ? yes.w : no.w);
}

INLINE mask signbit(vec a) {
  return mask(as_uint(a.x) >> 31, as_uint(a.y) >> 31, as_uint(a.z) >> 31, as_uint(a.w) >> 31);
}

// `ilogb` gives its integers as floats, and `ldexp` takes them so.
#define UNARY(name)                                 \
  INLINE float name(float a) { return name##f(a); } \
  INLINE vec name(vec a) { return vec(name(a.x), name(a.y), name(a.z), name(a.w)); }
#define BINARY(name)                                            \
  INLINE float name(float a, float b) { return name##f(a, b); } \
  INLINE vec name(vec a, vec b) { return vec(name(a.x, b.x), name(a.y, b.y), name(a.z, b.z), name(a.w, b.w)); }
// clang-format off
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(sqrt) UNARY(rsqrt) UNARY(ilogb) UNARY(erf) UNARY(erfc)
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(fmin) BINARY(fmax) BINARY(fmod) BINARY(pow) BINARY(ldexp)

INLINE vec vload(int, const float* source) { return vec(source[0], source[1], source[2], source[3]); }
// clang-format on

INLINE void vstore(vec value, int, float* target) {
  target[0] = value.x;
  target[1] = value.y;
  target[2] = value.z;
  target[3] = value.w;
}

// One access moves a whole vector, but faults unless it is aligned.
INLINE vec load_whole(const float* source) {
  return (size_t)source % sizeof(vec) == 0 ? *(const vec*)source : vload(0, source);
}

INLINE void store_whole(vec value, float* target) {
  if ((size_t)target % sizeof(vec) != 0) return vstore(value, 0, target);
  *(vec*)target = value;
}
