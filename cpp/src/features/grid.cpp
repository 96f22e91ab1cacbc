#include "features/grid.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/matrix.kernel.hpp"
#include "partloop/runtime.hpp"

namespace partloop {

Cells checked_cells(const Grid& grid) {
  constexpr int kMaxSide = 4096, kMaxPatches = 1 << 18, kMaxChannels = 8192;
  if (!grid.values || std::min({grid.rows, grid.cols, grid.channels, grid.width, grid.height}) < 1) {
    throw Error("the feature grid or its photo is empty");
  }
  if (std::max(grid.rows, grid.cols) > kMaxSide || grid.rows * grid.cols > kMaxPatches ||
      grid.channels > kMaxChannels) {
    throw Error("the feature grid is past the limit of 262,144 cells, 4,096 a side, or 8,192 channels");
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

AxisPooling::AxisPooling(float from, float to, int cells, int patches, Weighting weighting) {
  const float size = (to - from) / cells;
  runs_.reserve(cells);
  weights_.reserve(2 * (patches + 2 * cells));
  for (int cell = 0; cell < cells; ++cell) {
    const float low = from + cell * size, high = low + size;
    const int offset = static_cast<int>(weights_.size());
    if (weighting == Weighting::kArea) {
      const int first = std::clamp(static_cast<int>(low), 0, patches);
      const int end = std::clamp(static_cast<int>(std::ceil(high)), first, patches);
      runs_.push_back({first, end - first, offset});
      for (int patch = first; patch < end; ++patch)
        weights_.push_back(shared_length(low, high, patch, patch + 1) / size);
      continue;
    }
    const float centre = std::clamp((low + high - 1) / 2, 0.f, patches - 1.f), reach = std::max(size, 1.f);
    const int first = std::max(static_cast<int>(std::floor(centre - reach)) + 1, 0);
    const int end = std::min(static_cast<int>(std::ceil(centre + reach)), patches);
    runs_.push_back({first, end - first, offset});
    float total = 0;
    for (int patch = first; patch < end; ++patch)
      total += weights_.emplace_back(reach - std::abs(patch - centre));
    const float gain = share_inside(low, high, patches) / total;
    for (int i = offset; i < offset + end - first; ++i) weights_[i] *= gain;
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
  FeatureMap map(rows, cols, grid.channels);
  pool(grid, AxisPooling(area.x1, area.x2, cols, grid.cols), AxisPooling(area.y1, area.y2, rows, grid.rows),
       grid.channels, map.memory.data(), grid.channels);
  return map;
}

void pool(const Cells& grid, const AxisPooling& across, const AxisPooling& down, int channels, float* out,
          int stride) {
  const int skipped = across.first_patch() * grid.channels;
  const Buffer line(grid.stride);
  for (int y = 0; y < down.cells(); ++y) {
    down.pool(y, grid.data + skipped, grid.stride, across.end_patch() * grid.channels - skipped,
              line.data() + skipped);
    for (int x = 0; x < across.cells(); ++x, out += stride)
      across.pool(x, line.data(), grid.channels, channels, out);
  }
}

}  // namespace partloop
