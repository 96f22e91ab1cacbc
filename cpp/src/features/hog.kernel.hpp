// Felzenszwalb's HOG, with the conventions of voc-release5.
#pragma once

#include "features/resample.kernel.hpp"

#include "base/cells.hpp"

namespace partloop {

/// The cells along a side of `pixels`. The outer ring of the grid is dropped.
constexpr int hog_cells(int pixels, int cell_size) {
  const int cells = (pixels + cell_size / 2) / cell_size - 2;
  return cells > 0 ? cells : 0;
}

constexpr std::size_t hog_scratch_floats(int width) { return std::size_t{96} * (width + 160); }

/// Writes packed maps with cells of 4 and of 8 pixels from one pass over the gradients. Either may be null.
PARTLOOP_KERNEL(void, compute_hog, (const Colours& picture, float* cells4, float* cells8, float* scratch))

}  // namespace partloop
