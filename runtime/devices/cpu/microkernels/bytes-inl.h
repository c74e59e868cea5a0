// Vectors of 32-bit integers, and moving bytes to and from them.
#if defined(MXFLOW_KERNELS_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_BYTES_INL_H
#undef MXFLOW_KERNELS_BYTES_INL_H
#else
#define MXFLOW_KERNELS_BYTES_INL_H
#endif

#include <array>
#include <cstring>

#include "runtime/devices/cpu/microkernels/integer_kernels.h"
#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<Tag>;
using IntVector = hn::Vec<IntTag>;
using NarrowTag = hn::Rebind<uint8_t, Tag>;  // One byte for each lane.

HWY_INLINE IntVector splat_int(int32_t value) { return hn::Set(IntTag(), value); }
HWY_INLINE IntVector load_ints(const int32_t* source) { return hn::LoadU(IntTag(), source); }
HWY_INLINE void store_ints(IntVector value, int32_t* target) { hn::StoreU(value, IntTag(), target); }

// For floats that are not too great. Highway's own form spends three more instructions on the others.
HWY_INLINE IntVector nearest_int(Vector x) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_maskz_cvtps_epi32(UINT16_MAX, x.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

// The first `count` lanes of any kind of vector, or all if there are fewer lanes than that.
template <class D>
HWY_INLINE hn::Vec<D> load_some(D tag, const hn::TFromD<D>* source, int64_t count) {
  if (HWY_LIKELY(count >= static_cast<int64_t>(hn::MaxLanes(tag)))) return hn::LoadU(tag, source);
#if HWY_TARGET == HWY_AVX3 && !HWY_IS_ASAN
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
#else
  hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
  std::copy_n(source, count, lanes);
  return hn::LoadU(tag, lanes);
#endif
}

template <class D>
HWY_INLINE void store_some(hn::Vec<D> value, D tag, hn::TFromD<D>* target, int64_t count) {
  if (HWY_LIKELY(count >= static_cast<int64_t>(hn::MaxLanes(tag)))) return hn::StoreU(value, tag, target);
#if HWY_TARGET == HWY_AVX3 && !HWY_IS_ASAN
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, target);
#else
  hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::StoreU(value, tag, lanes);
  std::copy_n(lanes, count, target);
#endif
}

HWY_INLINE IntVector load_bytes(const uint8_t* source, int64_t count = kLanes) {
  return hn::PromoteTo(IntTag(), load_some(NarrowTag(), source, count));
}

// The low byte of each lane.
HWY_INLINE void store_bytes(IntVector value, uint8_t* target, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<NarrowTag> bytes{_mm512_maskz_cvtepi32_epi8(UINT16_MAX, value.raw)};
#else
  const auto bytes = hn::TruncateTo(NarrowTag(), hn::BitCast(hn::RebindToUnsigned<Tag>(), value));
#endif
  store_some(bytes, NarrowTag(), target, count);
}

// Stores two vectors of whole numbers, each raised to `low`, plus `offset`, and then xor `flip`. Those sums must be
// from 0 to 255.
class BytePacker {
 public:
  HWY_INLINE BytePacker(int low, int offset, uint8_t flip)
      : low_(splat_int(MXFLOW_X86_VECTORS ? in_each_byte(low + offset) : low)),
        offset_(splat_int(offset * 0x10001)),
        flip_(splat_int(in_each_byte(flip))) {}

  HWY_INLINE void store(IntVector first, IntVector second, uint8_t* target) const {
#if HWY_TARGET == HWY_AVX3
    const __m512i words = _mm512_add_epi16(_mm512_packs_epi32(first.raw, second.raw), offset_.raw);
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
    const __m512i bytes = _mm512_maskz_permutexvar_epi32(UINT16_MAX, order, _mm512_packus_epi16(words, words));
    const __m256i raised = _mm256_max_epu8(lower_half(bytes), lower_half(low_.raw));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), _mm256_xor_si256(raised, lower_half(flip_.raw)));
#elif HWY_TARGET == HWY_AVX2
    const __m256i words = _mm256_add_epi16(_mm256_packs_epi32(first.raw, second.raw), offset_.raw);
    const __m256i bytes =
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(words, words), _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0));
    const __m256i flipped = _mm256_xor_si256(_mm256_max_epu8(bytes, low_.raw), flip_.raw);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), _mm256_castsi256_si128(flipped));
#else
    store_bytes(hn::Xor(hn::Add(hn::Max(first, low_), offset_), flip_), target, kLanes);
    store_bytes(hn::Xor(hn::Add(hn::Max(second, low_), offset_), flip_), target + kLanes, kLanes);
#endif
  }

 private:
  static int32_t in_each_byte(int byte) { return static_cast<int32_t>(byte * 0x1010101U); }
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE static __m256i lower_half(__m512i whole) { return _mm512_maskz_extracti64x4_epi64(UINT8_MAX, whole, 0); }
#endif

  IntVector low_;
  IntVector offset_;  // In each 16 bits.
  IntVector flip_;
};

inline void copy_bytes(const uint8_t* source, int64_t count, uint8_t flip, uint8_t* target) {
  const hn::ScalableTag<uint8_t> tag;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(tag)) {
    store_some(hn::Xor(load_some(tag, source + i, count - i), hn::Set(tag, flip)), tag, target + i, count - i);
  }
}

inline void copy_to_words(const uint8_t* source, int64_t count, uint8_t flip, uint8_t* target) {
  const hn::ScalableTag<uint16_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> narrow;
  for (int64_t i = 0; i < count; i += hn::MaxLanes(wide)) {
    const auto words = hn::PromoteTo(wide, hn::Xor(load_some(narrow, source + i, count - i), hn::Set(narrow, flip)));
    store_some(words, wide, reinterpret_cast<uint16_t*>(target) + i, count - i);
  }
}

inline void maximum_of_bytes(const uint8_t* const* sources, int64_t count, int64_t offset, int64_t channels,
                             uint8_t flip, uint8_t* result) {
  const hn::ScalableTag<uint8_t> tag;
  const auto flips = hn::Set(tag, flip);
  for (int64_t c = 0; c < channels; c += hn::MaxLanes(tag)) {
    auto greatest = hn::Zero(tag);
    for (int64_t i = 0; i < count; ++i) {
      greatest = hn::Max(greatest, hn::Xor(load_some(tag, sources[i] + offset + c, channels - c), flips));
    }
    store_some(hn::Xor(greatest, flips), tag, result + c, channels - c);
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
