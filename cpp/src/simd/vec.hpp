// A vector of floats as wide as the instruction set's registers. For kernel files only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define PARTLOOP_INLINE inline __attribute__((always_inline))
#define PARTLOOP_UNROLL _Pragma("GCC unroll 32")

namespace partloop::PARTLOOP_TARGET {

#if defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Quad = float __attribute__((vector_size(16)));

constexpr float kLowest = -__builtin_inff();

template <class V = Vec, class T>
PARTLOOP_INLINE V load(const T* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V, class T>
PARTLOOP_INLINE void store(T* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

PARTLOOP_INLINE Vec splat(float value) { return value - Vec{}; }

template <class T>
PARTLOOP_INLINE T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
PARTLOOP_INLINE T min(T a, T b) {
  return a < b ? a : b;
}

PARTLOOP_INLINE Vec abs(Vec a) { return (Vec)((IntVec)a & 0x7fffffff); }

PARTLOOP_INLINE Vec sqrt(Vec a) {
  Vec root;
#pragma omp simd
  for (int lane = 0; lane < kLanes; ++lane) root[lane] = __builtin_sqrtf(a[lane]);
  return root;
}

#if defined(__clang__)
#define PARTLOOP_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PARTLOOP_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, IntVec{__VA_ARGS__})
#endif

// What follows moves data between lanes, and so is all that depends on the width.
#if defined(__AVX2__)

PARTLOOP_INLINE Vec widen(const std::uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}
PARTLOOP_INLINE Vec widen(const std::int8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}
PARTLOOP_INLINE Vec evens(Vec a, Vec b) {
  return (Vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0x88), 0xd8);
}
PARTLOOP_INLINE Vec odds(Vec a, Vec b) {
  return (Vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0xdd), 0xd8);
}

PARTLOOP_INLINE void transpose(Vec* rows) {
  Vec pairs[8], quads[8];
  PARTLOOP_UNROLL for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  PARTLOOP_UNROLL for (int i = 0; i < 4; ++i) {
    const int first = i / 2 * 4 + i % 2;
    quads[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
    quads[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
  }
  PARTLOOP_UNROLL for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}

#else

template <class Byte>
PARTLOOP_INLINE Vec widen(const Byte* from) {
  return __builtin_convertvector((IntVec{from[0], from[1], from[2], from[3]}), Vec);
}
PARTLOOP_INLINE Vec evens(Vec a, Vec b) { return PARTLOOP_SHUFFLE(a, b, 0, 2, 4, 6); }
PARTLOOP_INLINE Vec odds(Vec a, Vec b) { return PARTLOOP_SHUFFLE(a, b, 1, 3, 5, 7); }

PARTLOOP_INLINE void transpose(Vec* rows) {
  const Vec even01 = evens(rows[0], rows[1]), even23 = evens(rows[2], rows[3]);
  const Vec odd01 = odds(rows[0], rows[1]), odd23 = odds(rows[2], rows[3]);
  rows[0] = evens(even01, even23);
  rows[1] = evens(odd01, odd23);
  rows[2] = odds(even01, even23);
  rows[3] = odds(odd01, odd23);
}

#endif

PARTLOOP_INLINE Vec widen(const float* from) { return load(from); }

/// Lane i of the result is the sum of the lanes of `rows[i]`. Overwrites `rows`.
PARTLOOP_INLINE Vec sum_each(Vec* rows) {
  transpose(rows);
  Vec total = rows[0];
  PARTLOOP_UNROLL for (int i = 1; i < kLanes; ++i) total += rows[i];
  return total;
}

PARTLOOP_INLINE float sum(Vec a) {
  float total = 0;
  PARTLOOP_UNROLL for (int lane = 0; lane < kLanes; ++lane) total += a[lane];
  return total;
}

}  // namespace partloop::PARTLOOP_TARGET
