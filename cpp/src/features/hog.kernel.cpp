#include "features/hog.kernel.hpp"

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

constexpr int kBins = 18;

// Writes each pixel's gradient magnitude, and its orientation bin times `bin_stride`, for x in [1, width -
// 1).
void gradient_row(const Colours& picture, int y, int bin_stride, float* magnitudes, std::int32_t* bins) {
  // cos and sin of 0, 20, ... 80 degrees in units of 1e-4: with them the comparisons are exact on whole
  // pixels.
  constexpr float kCos[] = {10000, 9397, 7660, 5000, 1736}, kSin[] = {0, 3420, 6428, 8660, 9848};
  const std::ptrdiff_t plane = picture.stride, line = 3 * plane;
  const float* row = picture.data + y * line;
  const int last = picture.width - 1;
  for (int x = 1; x < last; x += kLanes) {
    Vec dx{}, dy{}, strongest{};
    PARTLOOP_UNROLL for (int c = 0; c < 3; ++c) {
      const float* at = row + c * plane + x;
      const Vec across = load(at + 1) - load(at - 1), down = load(at + line) - load(at - line);
      const Vec strength = across * across + down * down;
      const IntVec wins = c == 0 ? IntVec{} - 1 : strength > strongest;
      dx = wins ? across : dx;
      dy = wins ? down : dy;
      strongest = c == 0 ? strength : max(strength, strongest);
    }
    const Vec run = abs(dx), rise = abs(dy);
    IntVec bin{};
    PARTLOOP_UNROLL for (int o = 0; o < 4; ++o) {
      bin -= rise * (kSin[o + 1] - kSin[o]) > run * (kCos[o] - kCos[o + 1]);
    }
    // A vertical gradient lies between two bins, and goes to 80 or 260 degrees.
    const IntVec up = dy < 0, left = (dx < 0) | (up & (dx == 0));
    const IntVec reflected = left ^ up;
    bin = ((bin ^ reflected) - reflected) + (reflected & 9) + (up & 9);
    store(bins + x, (bin & (bin < kBins)) * bin_stride);
    store(magnitudes + x, sqrt(strongest));
  }
}

// Turns rows of gradients into rows of features.
//
// The pixels between four cell centres form a block. Each votes into its block's four corners with one
// four-float add, and the corners are summed into cells when a band of blocks is complete.
template <int kCell>
class CellRows {
 public:
  CellRows(const Colours& picture, int bin_stride, float* out, float*& scratch)
      : rows_(hog_cells(picture.height, kCell) + 2),
        cols_(hog_cells(picture.width, kCell) + 2),
        stride_((cols_ + 15) / 8 * 8),
        bin_stride_(bin_stride),
        out_(rows_ > 2 && cols_ > 2 ? out : nullptr),
        band_(scratch),
        ring_(band_ + kBins * bin_stride) {
    scratch = ring_ + kRing * (kBins + 1) * stride_;
    if (out_) std::memset(band_, 0, (scratch - band_) * sizeof(float));
  }

  int last_pixel_row() const { return out_ ? rows_ * kCell - 2 : 0; }

  void add(int y, const float* magnitudes, const std::int32_t* bins) {
    if (y > last_pixel_row()) return;
    const int band = (y + kCell / 2) / kCell, phase_y = (y + kCell / 2) % kCell;
    const float below = (phase_y + 0.5f) / kCell;
    const int last = cols_ * kCell - 2;
    // Neighbouring pixels often share a bin, so each sweep takes one pixel from every block.
    for (int phase = 0; phase < kCell; ++phase) {
      const float right = (phase + 0.5f) / kCell;
      const Quad shares = {(1 - right) * (1 - below), right * (1 - below), (1 - right) * below,
                           right * below};
      const int skipped = phase <= kCell / 2;
      float* block = band_ + 4 * skipped;
#pragma GCC unroll 4
      for (std::ptrdiff_t x = phase - kCell / 2 + skipped * kCell; x <= last; x += kCell, block += 4) {
        float* corners = block + bins[x];
        store(corners, load<Quad>(corners) + magnitudes[x] * shares);
      }
    }
    if (phase_y == kCell - 1 || y == last_pixel_row()) {
      close_band(band);
      if (band >= 3) write_features(band - 3);
    }
  }

 private:
  static constexpr int kRing = 4;

  // kBins rows of votes, then one of energy.
  float* histogram(int row) const { return ring_ + (row + kRing) % kRing * (kBins + 1) * stride_; }

  // Completes the row of cells above the band and starts the one below.
  void close_band(int band) {
    float *above = histogram(band - 1), *below = histogram(band);
    const int cols = cols_, stride = stride_;
    for (int bin = 0; bin < kBins; ++bin) {
      float* blocks = band_ + bin * bin_stride_;
      for (int x = 0; x < cols; x += kLanes) {
        Vec sums[4];
        PARTLOOP_UNROLL for (int i = 0; i < 4; ++i) {
          sums[i] = load(blocks + 4 * x + i * kLanes + 1) + load(blocks + 4 * x + i * kLanes + 4);
        }
        PARTLOOP_UNROLL for (int i = 0; i < 4; ++i) store(blocks + 4 * x + i * kLanes, Vec{});
        const Vec first = evens(sums[0], sums[1]), second = evens(sums[2], sums[3]);
        store(above + bin * stride + x, load(above + bin * stride + x) + evens(first, second));
        store(below + bin * stride + x, odds(first, second));
      }
      store(blocks + 4 * cols, Quad{});
    }
    for (int x = 0; x < cols; x += kLanes) {
      Vec energy{};
      PARTLOOP_UNROLL for (int bin = 0; bin < 9; ++bin) {
        const Vec both = load(above + bin * stride + x) + load(above + (bin + 9) * stride + x);
        energy += both * both;
      }
      store(above + kBins * stride + x, energy);
    }
  }

  void write_features(int y) {
    const int cols = cols_ - 2, stride = stride_;
    const float* votes = histogram(y + 1) + 1;
    const float* energy[3];
    for (int i = 0; i < 3; ++i) energy[i] = histogram(y + i) + kBins * stride;
    float* out = out_ + static_cast<std::ptrdiff_t>(y) * cols * kHogChannels;
    for (int x = 0; x < cols; x += kLanes) {
      // Halved, since each orientation is half the sum of its four clipped values.
      Vec norms[4], texture[4] = {}, channels[kHogChannels];
      PARTLOOP_UNROLL for (int n = 0; n < 4; ++n) {
        const float *upper = energy[1 - n % 2] + x + 1 - n / 2, *lower = energy[2 - n % 2] + x + 1 - n / 2;
        norms[n] = 0.5f / sqrt(load(upper) + load(upper + 1) + load(lower) + load(lower + 1) + 1e-4f);
      }
      const auto normalise = [&](Vec vote, bool is_signed) {
        Vec clipped[4];
        PARTLOOP_UNROLL for (int n = 0; n < 4; ++n) {
          clipped[n] = min(vote * norms[n], splat(0.1f));
          if (is_signed) texture[n] += clipped[n];
        }
        return (clipped[0] + clipped[1]) + (clipped[2] + clipped[3]);
      };
      for (int bin = 0; bin < 9; ++bin) {
        const Vec forward = load(votes + bin * stride + x), backward = load(votes + (bin + 9) * stride + x);
        channels[bin] = normalise(forward, true);
        channels[bin + 9] = normalise(backward, true);
        channels[bin + 18] = normalise(forward + backward, false);
      }
      PARTLOOP_UNROLL for (int n = 0; n < 4; ++n) channels[27 + n] = 2 * 0.2357f * texture[n];
      channels[31] = Vec{};
      for (int c = 0; c < kHogChannels; c += kLanes) {
        Vec block[kLanes];
        PARTLOOP_UNROLL for (int i = 0; i < kLanes; ++i) block[i] = channels[c + i];
        transpose(block);
        PARTLOOP_UNROLL for (int i = 0; i < kLanes; ++i) {
          if (x + i < cols) store(out + (x + i) * kHogChannels + c, block[i]);
        }
      }
    }
  }

  int rows_, cols_, stride_, bin_stride_;
  float *out_, *band_, *ring_;
};

}  // namespace

void compute_hog(const Colours& picture, float* cells4, float* cells8, float* scratch) {
  const int padded = (picture.width + 31) / 16 * 16;
  float* magnitudes = scratch;
  auto* bins = reinterpret_cast<std::int32_t*>(scratch + padded);
  scratch += 2 * padded;
  // An odd number of cache lines, so that the bins spread over the cache's sets.
  const int bin_stride = ((cells4 ? padded : padded / 2) + 63) / 32 * 32 + 16;
  CellRows<4> fine(picture, bin_stride, cells4, scratch);
  CellRows<8> coarse(picture, bin_stride, cells8, scratch);

  for (int y = 1; y <= max(fine.last_pixel_row(), coarse.last_pixel_row()); ++y) {
    // The grid may end a few pixels past the photo; there the last gradient is repeated.
    if (y < picture.height - 1) {
      gradient_row(picture, y, bin_stride, magnitudes, bins);
      for (int x = picture.width - 1; x < picture.width + 4; ++x) {
        magnitudes[x] = magnitudes[x - 1];
        bins[x] = bins[x - 1];
      }
    }
    fine.add(y, magnitudes, bins);
    coarse.add(y, magnitudes, bins);
  }
}

}  // namespace partloop::PARTLOOP_TARGET
