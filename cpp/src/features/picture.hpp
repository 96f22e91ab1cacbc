// Float pictures, and resizing into them: area averaging to shrink, linear interpolation to enlarge.
#pragma once

#include <cmath>

#include "base/buffer.hpp"
#include "base/cells.hpp"
#include "features/resample.kernel.hpp"
#include "partloop/photo.hpp"

namespace partloop {

struct Picture {
  Buffer memory;
  Colours colours{};
};

/// Throws Error unless the image has pixels, a sound stride and at most kMaxPixels.
void validate(const Image& image);

/// The length of a side after scaling; halves round up.
inline int scaled(int side, double scale) { return static_cast<int>(std::floor(side * scale + 0.5)); }

/// A view of `area`, which lies inside the image.
Image crop(const Image& image, const Rect& area);

/// `area` stretched to `width` x `height`. Where it reaches outside the image, the edge is repeated.
Picture resize(const Image& image, const Box& area, int width, int height, int threads = 1);

Picture resize(const Picture& picture, double scale);

}  // namespace partloop
