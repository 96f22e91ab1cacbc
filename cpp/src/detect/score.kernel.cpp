#include "detect/score.kernel.hpp"

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

// kCount positions share each load of the filter.
template <int kCount>
PARTLOOP_INLINE void correlate_some(const Cells& filter, const float** corners, std::ptrdiff_t stride,
                                    float* out) {
  Vec sums[8] = {};
  const float* at[kCount];
  PARTLOOP_UNROLL for (int i = 0; i < kCount; ++i) at[i] = corners[i];
  const std::ptrdiff_t length = filter.cols * filter.channels;
  for (int y = 0; y < filter.rows; ++y) {
    const float* weights = filter.data + y * filter.stride - y * stride;
#pragma GCC unroll 2
    for (std::ptrdiff_t j = y * stride; j < y * stride + length; j += kLanes) {
      const Vec weight = load(weights + j);
      PARTLOOP_UNROLL for (int i = 0; i < kCount; ++i) sums[i] += weight * load(at[i] + j);
    }
  }
  PARTLOOP_UNROLL for (int i = 0; i < 8; i += kLanes) store(out + i, sum_each(sums + i));
}

template <int kReach>
void add_best_moves_within(const Plane& responses, const MoveCosts& costs, int anchor_x, int anchor_y,
                           const Plane& total, float* scratch) {
  const int reach = kReach ? kReach : costs.reach;
  // One row after the vertical pass, split by the parity of its columns, with -inf on both sides.
  const int half = (responses.cols + 1) / 2 + 2 * kMaxReach + 4 * kLanes;
  float* const parity[2] = {scratch + kMaxReach, scratch + kMaxReach + half};
  for (int i = 0; i < 2 * half; ++i) scratch[i] = kLowest;
  const float* taps[2 * kMaxReach + 1];
  for (int m = 0; m <= 2 * reach; ++m) {
    const int x = anchor_x + m - reach;
    taps[m] = parity[x & 1] + (x >> 1);
  }
  const int first = max(anchor_x - reach, 0) / 2 * 2;
  const int end = min(anchor_x + 2 * total.cols - 1 + reach, responses.cols);

  for (int y = 0; y < total.rows; ++y) {
    const float* rows[2 * kMaxReach + 1];
    float down[2 * kMaxReach + 1];
    for (int m = 0; m <= 2 * reach; ++m) {
      const int row = anchor_y + 2 * y + m - reach, kept = min(max(row, 0), responses.rows - 1);
      rows[m] = responses.data + kept * responses.stride;
      down[m] = row == kept ? costs.down[m] : -kLowest;
    }
    for (int x = first; x < end; x += 2 * kLanes) {
      Vec left = load(rows[0] + x) - down[0], right = load(rows[0] + x + kLanes) - down[0];
      for (int m = 1; m <= 2 * reach; ++m) {
        left = max(left, load(rows[m] + x) - down[m]);
        right = max(right, load(rows[m] + x + kLanes) - down[m]);
      }
      store(parity[0] + x / 2, evens(left, right));
      store(parity[1] + x / 2, odds(left, right));
    }
    store(parity[0] + (end + 1) / 2, splat(kLowest));
    store(parity[1] + end / 2, splat(kLowest));
    float* out = total.data + y * total.stride;
    for (int x = 0; x < total.cols; x += kLanes) {
      Vec best = load(taps[0] + x) - costs.across[0];
      for (int m = 1; m <= 2 * reach; ++m) best = max(best, load(taps[m] + x) - costs.across[m]);
      store(out + x, load(out + x) + best);
    }
  }
}

}  // namespace

void correlate_at(const Cells& filter, const float** corners, int count, std::ptrdiff_t stride, float* out) {
  for (int i = count; i % 8 != 0; ++i) corners[i] = corners[0];
  for (int i = 0; i < count; i += 8) {
    if (count - i > 4) {
      correlate_some<8>(filter, corners + i, stride, out + i);
    } else {
      correlate_some<4>(filter, corners + i, stride, out + i);
    }
  }
}

float correlate_once(const Cells& filter, const Cells& cells) {
  Vec total{};
  for (int y = 0; y < filter.rows; ++y) {
    const float *weights = filter.data + y * filter.stride, *row = cells.data + y * cells.stride;
    Vec line{};
    for (int j = 0; j < filter.cols * filter.channels; j += kLanes) line += load(weights + j) * load(row + j);
    total += line;
  }
  return sum(total);
}

void add_best_moves(const Plane& responses, const MoveCosts& costs, int anchor_x, int anchor_y,
                    const Plane& total, float* scratch) {
  const auto transform = costs.reach == 4 ? add_best_moves_within<4> : add_best_moves_within<0>;
  transform(responses, costs, anchor_x, anchor_y, total, scratch);
}

void add_plane(const float* from, std::ptrdiff_t stride, const Plane& total) {
  for (int y = 0; y < total.rows; ++y) {
    float* out = total.data + y * total.stride;
    for (int x = 0; x < total.cols; x += kLanes) store(out + x, load(out + x) + load(from + y * stride + x));
  }
}

}  // namespace partloop::PARTLOOP_TARGET
