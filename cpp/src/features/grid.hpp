// A backbone's grid as a feature map: projected to few channels, then pooled into cells of any size.
#pragma once

#include <vector>

#include "features/feature_map.hpp"
#include "partloop/model.hpp"
#include "partloop/photo.hpp"

namespace partloop {

/// Throws Error unless the grid is finite and within the limits.
Cells checked_cells(const Grid& grid);

FeatureMap project(const Cells& grid, const Filter& projection);

enum class Weighting {
  kArea,    ///< A cell is the mean of the patches that it covers.
  kLinear,  ///< Linear interpolation, widened to a cell where cells are larger than patches.
};

/// Equal cells along one axis, each a weighted mean of patches. Outside the grid is zero.
class AxisPooling {
 public:
  AxisPooling(float from, float to, int cells, int patches, Weighting weighting = Weighting::kArea);

  /// Averages rows of `length` floats, one for each patch and `stride` apart, into `out`.
  void pool(int cell, const float* rows, std::ptrdiff_t stride, int length, float* out) const;
  /// Writes the cell's weight for each patch that it touches.
  void write_weights(int cell, float* by_patch) const;

  int cells() const { return static_cast<int>(runs_.size()); }
  int first_patch() const { return runs_.front().first; }
  int end_patch() const { return runs_.back().first + runs_.back().count; }

 private:
  struct Run {
    int first, count, offset;
  };
  std::vector<Run> runs_;
  std::vector<float> weights_;
};

/// The mean features in each cell of `area`, which is in patches.
FeatureMap pool(const Cells& grid, const Box& area, int rows, int cols);

/// Pools the grid's first `channels`, a multiple of 8, into cells that lie `stride` floats apart in `out`.
void pool(const Cells& grid, const AxisPooling& across, const AxisPooling& down, int channels, float* out,
          int stride);

}  // namespace partloop
