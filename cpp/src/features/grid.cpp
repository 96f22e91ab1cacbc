#include "features/grid.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/matrix.kernel.hpp"
#include "partloop/runtime.hpp"

namespace partloop {

Cells checked_cells(const Grid& grid) {
  constexpr int kMaxSide = 1024, kMaxPatches = 1 << 16, kMaxChannels = 8192;
  if (!grid.values || std::min({grid.rows, grid.cols, grid.channels, grid.width, grid.height}) < 1) {
    throw Error("the feature grid or its photo is empty");
  }
  if (std::max(grid.rows, grid.cols) > kMaxSide || grid.rows * grid.cols > kMaxPatches ||
      grid.channels > kMaxChannels) {
    throw Error("the feature grid is past the limit of 65,536 patches, 1,024 a side, or 8,192 channels");
  }
  const Cells cells = packed_cells(grid.values, grid.rows, grid.cols, grid.channels);
  int not_finite = 0;
  for (std::size_t i = 0; i < size_of(cells); ++i) not_finite |= !(std::abs(grid.values[i]) < 1e9f);
  if (not_finite) throw Error("the feature grid holds values that are not finite");
  return cells;
}

FeatureMap project(const Cells& grid, const Filter& projection) {
  if (grid.channels != projection.rows - 1) {
    throw Error("the model needs features with " + std::to_string(projection.rows - 1) + " channels, not " +
                std::to_string(grid.channels) + "; use the backbone that it was trained with");
  }
  const int patches = grid.rows * grid.cols, channels = projection.channels;
  FeatureMap map(grid.rows, grid.cols, channels);
  float* out = map.memory.data();
  multiply(MatrixView{grid.data, patches, grid.channels, grid.channels},
           MatrixView{projection.weights.data(), grid.channels, channels, channels}, out, channels);
  const float* offset = &projection.weights[grid.channels * channels];
  for (int patch = 0; patch < patches; ++patch) {
    for (int c = 0; c < channels; ++c) *out++ += offset[c];
  }
  return map;
}

AxisPooling::AxisPooling(float from, float to, int cells, int patches) {
  const float size = (to - from) / cells;
  runs_.reserve(cells);
  weights_.reserve(patches + 2 * cells);
  for (int cell = 0; cell < cells; ++cell) {
    const float low = from + cell * size, high = low + size;
    const int first = std::clamp(static_cast<int>(low), 0, patches);
    const int end = std::clamp(static_cast<int>(std::ceil(high)), first, patches);
    runs_.push_back({first, end - first, static_cast<int>(weights_.size())});
    for (int patch = first; patch < end; ++patch)
      weights_.push_back(shared_length(low, high, patch, patch + 1) / size);
  }
}

void AxisPooling::pool(int cell, const float* rows, std::ptrdiff_t stride, int length, float* out) const {
  const Run& run = runs_[cell];
  mix_rows(rows + run.first * stride, stride, weights_.data() + run.offset, run.count, length, out);
}

void AxisPooling::write_weights(int cell, float* by_patch) const {
  const Run& run = runs_[cell];
  std::copy_n(weights_.begin() + run.offset, run.count, by_patch + run.first);
}

FeatureMap pool(const Cells& grid, const Box& area, int rows, int cols) {
  const AxisPooling across(area.x1, area.x2, cols, grid.cols), down(area.y1, area.y2, rows, grid.rows);
  const int channels = grid.channels, skipped = across.first_patch() * channels;
  FeatureMap map(rows, cols, channels);
  const Buffer line(grid.stride);
  for (int y = 0; y < rows; ++y) {
    down.pool(y, grid.data + skipped, grid.stride, across.end_patch() * channels - skipped,
              line.data() + skipped);
    for (int x = 0; x < cols; ++x) {
      across.pool(x, line.data(), channels, channels, map.memory.data() + (y * cols + x) * channels);
    }
  }
  return map;
}

}  // namespace partloop
