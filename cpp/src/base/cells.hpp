// Views of feature maps and score planes, shared with the kernels.
#pragma once

#include <cstddef>

namespace partloop {

/// Feature channels come in multiples of this, so that every instruction set's vectors divide them.
constexpr int kChannelMultiple = 8;
/// 18 signed orientations, 9 unsigned ones, 4 texture energies and the truncation channel.
constexpr int kHogChannels = 32;
/// The farthest that a part may move, in cells.
constexpr int kMaxReach = 32;

/// Cells of `channels` floats each. Outside them every cell is (0, ..., 0, 1): the truncation channel.
struct Cells {
  const float* data = nullptr;
  int rows = 0, cols = 0, channels = 0;
  std::ptrdiff_t stride = 0;  ///< Floats from one row to the next.
};

/// One number for each position. Rows may be read up to a vector past their end.
struct Plane {
  float* data = nullptr;
  int rows = 0, cols = 0;
  std::ptrdiff_t stride = 0;
};

struct Rect {
  int x = 0, y = 0, cols = 0, rows = 0;
};

}  // namespace partloop
