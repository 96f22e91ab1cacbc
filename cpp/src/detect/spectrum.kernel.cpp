#include "detect/spectrum.kernel.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

constexpr int kHalf = kTile / 2;
constexpr float kCos[] = {1, 0.92387953251f, 0.70710678119f, 0.38268343237f, 0};  // of k * 2 pi / 16

// The DFT of N reals: out[k] is the real part of frequency k <= N / 2, and out[N - k] its imaginary part.
template <int N>
PARTLOOP_INLINE void real_fft(const Vec* in, int step, Vec* out) {
  if constexpr (N == 1) {
    out[0] = in[0];
  } else {
    constexpr int H = N / 2;
    Vec even[H], odd[H];
    real_fft<H>(in, 2 * step, even);
    real_fft<H>(in + step, 2 * step, odd);
    out[0] = even[0] + odd[0];
    out[H] = even[0] - odd[0];
    if constexpr (N >= 4) {
      out[H / 2] = even[H / 2];
      out[N - H / 2] = -odd[H / 2];
    }
    PARTLOOP_UNROLL for (int k = 1; k < H / 2; ++k) {
      const float c = kCos[k * 16 / N], s = kCos[4 - k * 16 / N];
      const Vec re = c * odd[k] + s * odd[H - k], im = c * odd[H - k] - s * odd[k];
      out[k] = even[k] + re;
      out[H - k] = even[k] - re;
      out[N - k] = im + even[H - k];
      out[H + k] = im - even[H - k];
    }
  }
}

// The transpose of real_fft: its inverse, but for factors that the filters' spectra carry.
template <int N>
PARTLOOP_INLINE void transposed_fft(const Vec* in, Vec* out, int step) {
  if constexpr (N == 1) {
    out[0] = in[0];
  } else {
    constexpr int H = N / 2;
    Vec even[H], odd[H];
    even[0] = in[0] + in[H];
    odd[0] = in[0] - in[H];
    if constexpr (N >= 4) {
      even[H / 2] = in[H / 2];
      odd[H / 2] = -in[N - H / 2];
    }
    PARTLOOP_UNROLL for (int k = 1; k < H / 2; ++k) {
      const float c = kCos[k * 16 / N], s = kCos[4 - k * 16 / N];
      const Vec re = in[k] - in[H - k], im = in[N - k] + in[H + k];
      even[k] = in[k] + in[H - k];
      even[H - k] = in[N - k] - in[H + k];
      odd[k] = c * re - s * im;
      odd[H - k] = s * re + c * im;
    }
    transposed_fft<H>(even, out, 2 * step);
    transposed_fft<H>(odd, out + step, 2 * step);
  }
}

// Takes the 2-D spectrum of kSide x kSide cells, one channel to a lane, and hands over its frequencies in
// slot order: real(value) for the four that have no phase, complex(re, im) for the 126 others.
template <int kSide, class Real, class Complex>
PARTLOOP_INLINE void visit_spectrum(const Cells& cells, int channel, Real real, Complex complex) {
  Vec columns[kTile][kTile];
  const float* data = cells.data + channel;
  const std::ptrdiff_t stride = cells.stride, step = cells.channels;
  for (int y = 0; y < kTile; ++y) {
    Vec row[kTile], spectrum[kTile];
    PARTLOOP_UNROLL for (int x = 0; x < kTile; ++x) {
      row[x] = x < kSide && y < kSide ? load(data + y * stride + x * step) : Vec{};
    }
    real_fft<kTile>(row, 1, spectrum);
    PARTLOOP_UNROLL for (int k = 0; k < kTile; ++k) columns[k][y] = spectrum[k];
  }
  for (int kx = 0; kx <= kHalf; kx += kHalf) {
    Vec a[kTile];
    real_fft<kTile>(columns[kx], 1, a);
    real(a[0]);
    real(a[kHalf]);
    PARTLOOP_UNROLL for (int k = 1; k < kHalf; ++k) complex(a[k], a[kTile - k]);
  }
  for (int kx = 1; kx < kHalf; ++kx) {
    Vec a[kTile], b[kTile];
    real_fft<kTile>(columns[kx], 1, a);
    real_fft<kTile>(columns[kTile - kx], 1, b);
    complex(a[0], b[0]);
    complex(a[kHalf], b[kHalf]);
    PARTLOOP_UNROLL for (int k = 1; k < kHalf; ++k) {
      complex(a[k] - b[kTile - k], a[kTile - k] + b[k]);
      complex(a[k] + b[kTile - k], b[k] - a[kTile - k]);
    }
  }
}

// Each lane holds two 16-bit integers. Returns the dot product of each lane's pairs.
PARTLOOP_INLINE IntVec dot_pairs(IntVec a, IntVec b) {
#if defined(__AVX2__)
  return (IntVec)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
  return (IntVec)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  const auto low = [](IntVec pairs) { return ((pairs & 0xffff) ^ 0x8000) - 0x8000; };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

template <int kTiles, int kVectors>
PARTLOOP_INLINE void multiply_slot(const ChannelPair* tiles, int pairs, const ChannelPair* group, int filters,
                                   std::int32_t* out) {
  IntVec sums[kTiles][kVectors] = {};
  const std::ptrdiff_t tile_stride = kSlots * pairs;
  // Unrolled, the compiler would reorder the integer sums and run out of registers.
#pragma GCC unroll 1
  for (int p = 0; p < pairs; ++p) {
    IntVec weights[kVectors];
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] =
        load<IntVec>(group + p * filters + v * kLanes);
    PARTLOOP_UNROLL for (int t = 0; t < kTiles; ++t) {
      const IntVec value = tiles[t * tile_stride + p] - IntVec{};
      PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) sums[t][v] += dot_pairs(value, weights[v]);
    }
  }
  PARTLOOP_UNROLL for (int t = 0; t < kTiles; ++t) {
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v)
        store(out + t * kSlots * filters + v * kLanes, sums[t][v]);
  }
}

// One slot of `count` tiles, kTiles at a time and then the rest.
template <int kTiles, int kFilters>
PARTLOOP_INLINE void multiply_tiles(const ChannelPair* tiles, int count, int pairs, const ChannelPair* group,
                                    std::int32_t* out) {
  constexpr int kVectors = kFilters > kLanes ? 2 : 1;
  for (; count >= kTiles; count -= kTiles) {
    for (int f = 0; f < kFilters; f += kVectors * kLanes) {
      multiply_slot<kTiles, kVectors>(tiles, pairs, group + f, kFilters, out + f);
    }
    tiles += kTiles * kSlots * pairs;
    out += kTiles * kSlots * kFilters;
  }
  if constexpr (kTiles > 1) {
    if (count > 0) multiply_tiles<kTiles - 1, kFilters>(tiles, count, pairs, group, out);
  }
}

template <int kFilters, int kPairs>
void multiply_group(const ChannelPair* tiles, int count, int any_pairs, const ChannelPair* group,
                    std::int32_t* out) {
  const int pairs = kPairs ? kPairs : any_pairs;
  for (int slot = 0; slot < kSlots; ++slot) {
    multiply_tiles<6, kFilters>(tiles + slot * pairs, count, pairs, group + slot * pairs * kFilters,
                                out + slot * kFilters);
  }
}

// Writes the slots of some channels to the low or the high halves of their pairs, the low ones first.
template <bool kHigh>
void write_halves(const Cells& tile, int pair, ChannelPair* out) {
  using BitVec = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
  const int pairs = tile.channels / 2;
  const auto put = [&](Vec value) {
    // Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
    const BitVec rounded = (BitVec)(value * kTileScale + 12582912.f);
    store(out, kHigh ? load<BitVec>(out) | rounded << 16 : rounded & 0xffff);
    out += pairs;
  };
  visit_spectrum<kTile>(tile, kHigh ? pair + pairs : pair, put, [&](Vec re, Vec im) {
    put(re + im);
    put(re);
    put(im);
  });
}

}  // namespace

void tile_spectrum(const Cells& tile, ChannelPair* out) {
  for (int pair = 0; pair < tile.channels / 2; pair += kLanes) {
    write_halves<false>(tile, pair, out + pair);
    write_halves<true>(tile, pair, out + pair);
  }
}

void block_spectrum(const Cells& block, float* out, std::ptrdiff_t stride) {
  for (int filter = 0; filter < block.channels; filter += kLanes) {
    float* slot = out + filter;
    const auto put = [&](Vec value) {
      store(slot, value * (1.f / (kTile * kTile)));
      slot += stride;
    };
    // Conjugated, for correlation, and doubled, since each frequency also stands for its opposite.
    visit_spectrum<kBlock>(block, filter, put, [&](Vec re, Vec im) {
      put(2 * re);
      put(-2 * (im + re));
      put(2 * (re - im));
    });
  }
}

void multiply_spectra(const ChannelPair* tiles, int count, int pairs, const ChannelPair* group, int filters,
                      std::int32_t* out) {
  // With HOG's channel count known at compile time, every address is a constant offset.
  constexpr int kHog = kHogChannels / 2;
  const auto multiply =
      filters == kFilterGroup
          ? (pairs == kHog ? multiply_group<kFilterGroup, kHog> : multiply_group<kFilterGroup, 0>)
          : (pairs == kHog ? multiply_group<kFilterGroup / 2, kHog> : multiply_group<kFilterGroup / 2, 0>);
  multiply(tiles, count, pairs, group, out);
}

void tile_responses(const std::int32_t* product, const float* scales, int filters, float* out,
                    std::ptrdiff_t stride, std::ptrdiff_t plane_stride) {
  for (int filter = 0; filter < filters; filter += kLanes) {
    const std::int32_t* slot = product + filter;
    const auto real = [&] {
      const Vec value = __builtin_convertvector(load<IntVec>(slot), Vec);
      slot += filters;
      return value;
    };
    const auto complex = [&](Vec& re, Vec& im) {
      const Vec shared = real();
      im = shared + real();
      re = shared - real();
    };
    Vec rows[kTileResponses][kTile];
    const auto invert_column = [&](const Vec* spectrum, int kx) __attribute__((always_inline)) {
      Vec column[kTile];
      transposed_fft<kTile>(spectrum, column, 1);
      PARTLOOP_UNROLL for (int y = 0; y < kTileResponses; ++y) rows[y][kx] = column[y];
    };
    for (int kx = 0; kx <= kHalf; kx += kHalf) {
      Vec a[kTile];
      a[0] = real();
      a[kHalf] = real();
      PARTLOOP_UNROLL for (int k = 1; k < kHalf; ++k) complex(a[k], a[kTile - k]);
      invert_column(a, kx);
    }
    for (int kx = 1; kx < kHalf; ++kx) {
      Vec a[kTile], b[kTile];
      complex(a[0], b[0]);
      complex(a[kHalf], b[kHalf]);
      PARTLOOP_UNROLL for (int k = 1; k < kHalf; ++k) {
        Vec up_re, up_im, down_re, down_im;
        complex(up_re, up_im);
        complex(down_re, down_im);
        a[k] = up_re + down_re;
        a[kTile - k] = up_im - down_im;
        b[k] = up_im + down_im;
        b[kTile - k] = down_re - up_re;
      }
      invert_column(a, kx);
      invert_column(b, kTile - kx);
    }
    for (int y = 0; y < kTileResponses; ++y) {
      Vec row[kTile];
      transposed_fft<kTile>(rows[y], row, 1);
      const Vec scale = load(scales + filter);
      PARTLOOP_UNROLL for (int x = 0; x < kTile; ++x) row[x] = x < kTileResponses ? scale * row[x] : Vec{};
      PARTLOOP_UNROLL for (int x = 0; x < kTileResponses; x += kLanes) {
        transpose(row + x);
        PARTLOOP_UNROLL for (int i = 0; i < kLanes; ++i) {
          store(out + (filter + i) * plane_stride + y * stride + x, row[x + i]);
        }
      }
    }
  }
}

}  // namespace partloop::PARTLOOP_TARGET
