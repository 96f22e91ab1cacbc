// Scoring filters at chosen positions, and letting parts move.
#pragma once

#include "base/cells.hpp"
#include "simd/dispatch.hpp"

namespace partloop {

/// out[i] = the dot product of `filter` with the cells that start at corners[i], whose rows are `stride`
/// apart. `corners` and `out` have room for `count` rounded up to a multiple of 8.
PARTLOOP_KERNEL(void, correlate_at,
                (const Cells& filter, const float** corners, int count, std::ptrdiff_t stride, float* out))

/// The dot product of `filter` with as many cells.
PARTLOOP_KERNEL(float, correlate_once, (const Cells& filter, const Cells& cells))

/// A part's costs for the moves -reach ... reach (placement minus anchor), at index reach + move.
struct MoveCosts {
  int reach;
  float across[2 * kMaxReach + 1], down[2 * kMaxReach + 1];
};

constexpr std::size_t transform_scratch_floats(int cols) { return cols + std::size_t{4} * kMaxReach + 128; }

/// The generalised distance transform, at every second cell: adds to total[y][x] the best response, less
/// the cost of moving there, around (anchor_x + 2 x, anchor_y + 2 y). Every anchor lies inside `responses`.
/// The rows of `total` have room for a multiple of 8.
PARTLOOP_KERNEL(void, add_best_moves,
                (const Plane& responses, const MoveCosts& costs, int anchor_x, int anchor_y,
                 const Plane& total, float* scratch))

/// Adds `from` to `total`, whose size counts.
PARTLOOP_KERNEL(void, add_plane, (const float* from, std::ptrdiff_t stride, const Plane& total))

}  // namespace partloop
