#include "features/neck.hpp"

#include <algorithm>

#include "detect/grid_constants.hpp"
#include "features/grid.hpp"
#include "partloop/runtime.hpp"

namespace partloop {

int search_channels(const Neck& neck) {
  int total = 1;
  for (const Reduction& reduction : neck.reductions) total += reduction.search_channels;
  return round_up(total, kChannelMultiple);
}

std::vector<FeatureMap> reduce(const Neck& neck, const std::vector<Grid>& maps) {
  if (maps.size() != neck.reductions.size()) {
    throw Error("the model needs " + std::to_string(neck.reductions.size()) +
                " feature maps of its backbone, not " + std::to_string(maps.size()));
  }
  std::vector<FeatureMap> reduced;
  for (std::size_t i = 0; i < maps.size(); ++i)
    reduced.push_back(project(checked_cells(maps[i]), neck.reductions[i].projection));
  return reduced;
}

FeatureMap search_grid(const Neck& neck, const std::vector<FeatureMap>& reduced) {
  const int rows = reduced[0].cells.rows, cols = reduced[0].cells.cols, channels = search_channels(neck);
  FeatureMap grid(rows, cols, channels);
  float* const end = grid.memory.data() + size_of(grid.cells);
  int filled = 0;
  for (std::size_t i = 0; i < reduced.size(); ++i) {
    const Reduction& reduction = neck.reductions[i];
    if (reduction.search_channels == 0) continue;
    const Cells& map = reduced[i].cells;
    const Buffer resized(static_cast<std::size_t>(rows) * cols * map.channels);
    const float* from = map.data;
    if (map.rows != rows || map.cols != cols) {
      pool(map, AxisPooling(0, map.cols, cols, map.cols, Weighting::kLinear),
           AxisPooling(0, map.rows, rows, map.rows, Weighting::kLinear), map.channels, resized.data(),
           map.channels);
      from = resized.data();
    }
    for (float* cell = grid.memory.data(); cell < end; cell += channels, from += map.channels) {
      std::transform(from, from + reduction.search_channels, cell + filled,
                     [gain = reduction.search_gain](float value) { return gain * value; });
    }
    filled += reduction.search_channels;
  }
  for (float* cell = grid.memory.data(); cell < end; cell += channels) {
    std::fill(cell + filled, cell + channels - 1, 0.f);
    cell[channels - 1] = kGridConstant;
  }
  return grid;
}

}  // namespace partloop
