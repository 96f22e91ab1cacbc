// The HOG pyramid. Level l has cells of 4 * 2^(l / interval) photo pixels, so a root on level l finds its
// parts on level l - interval. Levels below 0 come from an enlarged photo.
#pragma once

#include <limits>
#include <vector>

#include "features/feature_map.hpp"
#include "features/hog.kernel.hpp"
#include "features/picture.hpp"

namespace partloop {

/// Where each channel goes when a HOG cell is mirrored.
constexpr int kHogMirror[kHogChannels] = {9,  8,  7,  6,  5,  4,  3,  2,  1,  0,  17, 16, 15, 14, 13, 12,
                                          11, 10, 18, 26, 25, 24, 23, 22, 21, 20, 19, 29, 30, 27, 28, 31};

/// The HOG of one picture, with cells of 4 or 8 pixels.
FeatureMap hog(const Picture& picture, int cell_size);

/// The geometry of a photo's pyramid. A level does not depend on which others are computed.
struct PyramidShape {
  int width = 0, height = 0, interval = 10, first = 0;
  int limit = std::numeric_limits<int>::max();  ///< Levels from here on are not wanted.

  /// One past the last level, whose picture is at least five 8-pixel cells on its short side.
  int end() const;
  float cell_pixels(int level) const { return 4 * std::exp2(static_cast<float>(level) / interval); }
  /// A level's rows and columns, with no data.
  Cells cells(int level) const;
  std::size_t floats() const;
};

class Pyramid {
 public:
  Pyramid() = default;
  /// Room for the levels, not yet filled.
  explicit Pyramid(const PyramidShape& shape);
  /// The image is stretched to the shape's size, if it has another.
  Pyramid(const Image& image, const PyramidShape& shape, int threads);

  const PyramidShape& shape() const { return shape_; }
  int end() const { return shape_.first + static_cast<int>(levels_.size()); }
  const Cells& operator[](int level) const { return levels_[level - shape_.first]; }
  /// Null for a level that this pyramid does not hold.
  float* data(int level);

 private:
  PyramidShape shape_;
  Buffer memory_;
  std::vector<Cells> levels_;
};

}  // namespace partloop
