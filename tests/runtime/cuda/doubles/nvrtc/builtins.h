// What NVRTC has built in, as far as mxflow's kernels use it, for the host's compiler.
#pragma once

#include "blocks.h"

#define __global__
#define __device__
#define __host__
#define __constant__ const
#define __shared__ static
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() ::cuda_double::wait_at(__COUNTER__ + 1)

#define threadIdx (::cuda_double::block.thread)
#define blockIdx (::cuda_double::block.index)
#define blockDim (::cuda_double::block.launch.block)
#define gridDim (::cuda_double::block.launch.grid)

using size_t = decltype(sizeof 0);

extern "C" {
float acosf(float), acoshf(float), asinf(float), asinhf(float), atanf(float), atanhf(float), cbrtf(float), ceilf(float),
    cosf(float), coshf(float), erfcf(float), erff(float), exp10f(float), exp2f(float), expf(float), expm1f(float),
    fabsf(float), floorf(float), log10f(float), log1pf(float), log2f(float), logf(float), nearbyintf(float),
    rintf(float), roundf(float), sinf(float), sinhf(float), sqrtf(float), tanf(float), tanhf(float), truncf(float);
float atan2f(float, float), copysignf(float, float), fmaxf(float, float), fminf(float, float), fmodf(float, float),
    hypotf(float, float), powf(float, float), remainderf(float, float);
float fmaf(float, float, float), ldexpf(float, int);
int ilogbf(float);
}

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline bool isnan(float x) { return __builtin_isnan(x); }
inline bool isinf(float x) { return __builtin_isinf(x); }
inline bool isfinite(float x) { return __builtin_isfinite(x); }
inline bool signbit(float x) { return __builtin_signbit(x); }
inline int abs(int x) { return x < 0 ? -x : x; }

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
template <typename A, typename B>
auto min(A a, B b) -> decltype(a % b) {
  return a < b ? a : b;
}
template <typename A, typename B>
auto max(A a, B b) -> decltype(a % b) {
  return a < b ? b : a;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
