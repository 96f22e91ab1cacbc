#include "detect/kernels.hpp"

#include <algorithm>
#include <cmath>

#include "partloop/runtime.hpp"

namespace partloop {
namespace {

FeatureMap with_whole_vectors(const Cells& cells, float scale) {
  FeatureMap map(cells.rows, cells.cols, round_up(cells.channels, 2 * kChannelMultiple));
  float* out = map.memory.data();
  for (int at = 0; at < cells.rows * cells.cols; ++at) {
    const float* cell = cell_at(cells, at % cells.cols, at / cells.cols);
    out = std::transform(cell, cell + cells.channels, out, [&](float value) { return scale * value; });
    out = std::fill_n(out, map.cells.channels - cells.channels, 0.f);
  }
  return map;
}

void correlate_directly(const Cells& cells, const Cells& filter, const Plane& out) {
  std::vector<const float*> corners(out.stride);
  for (int y = 0; y < out.rows; ++y) {
    for (int x = 0; x < out.cols; ++x) corners[x] = cell_at(cells, x, y);
    correlate_at(filter, corners.data(), out.cols, cells.stride, out.data + y * out.stride);
  }
}

}  // namespace

std::vector<ScoreMap> correlate_inside(const Cells& cells, const std::vector<Cells>& filters, bool direct) {
  // A filter bank takes features from -1 to 1.
  float peak = 1;
  for (std::size_t i = 0; i < size_of(cells); ++i) peak = std::max(peak, std::abs(cells.data[i]));
  std::vector<FeatureMap> padded;
  std::vector<Cells> views;
  std::vector<ScoreMap> maps;
  for (const Cells& filter : filters) {
    if (filter.channels != cells.channels || size_of(filter) == 0)
      throw Error("a filter is empty or has other channels than the features");
    views.push_back(padded.emplace_back(with_whole_vectors(filter, peak)).cells);
    maps.emplace_back(std::max(0, cells.rows - filter.rows + 1), std::max(0, cells.cols - filter.cols + 1),
                      0.f);
  }
  if (filters.empty()) return maps;
  const FeatureMap map = with_whole_vectors(cells, 1 / peak);
  if (direct) {
    for (std::size_t f = 0; f < maps.size(); ++f) correlate_directly(map.cells, views[f], maps[f].plane);
    return maps;
  }
  const FilterBank bank(views);
  const auto responses = bank.correlate(map.cells, 0);
  for (std::size_t f = 0; f < maps.size(); ++f) {
    if (maps[f].plane.rows > 0 && maps[f].plane.cols > 0)
      responses.add(static_cast<int>(f), 0, 0, maps[f].plane);
  }
  return maps;
}

std::vector<Move> distance_transform(const Plane& responses, const std::array<float, 4>& deformation,
                                     int reach, bool recover_moves) {
  if (reach < 0 || reach > kMaxReach) throw Error("reach must be from 0 to " + std::to_string(kMaxReach));
  const MoveCosts costs = move_costs(deformation, reach);
  const ScoreMap copy(responses.rows, responses.cols, 0);
  for (int y = 0; y < responses.rows; ++y) {
    std::copy_n(responses.data + y * responses.stride, responses.cols,
                copy.plane.data + y * copy.plane.stride);
  }
  std::vector<Move> moves(static_cast<std::size_t>(responses.rows) * responses.cols);
  const Buffer scratch(transform_scratch_floats(responses.cols));
  for (int phase = 0; phase < 4 && !moves.empty(); ++phase) {
    const int left = phase % 2, top = phase / 2;
    const ScoreMap best((responses.rows - top + 1) / 2, (responses.cols - left + 1) / 2, 0);
    if (best.plane.cols > 0) add_best_moves(copy.plane, costs, left, top, best.plane, scratch.data());
    for (int y = top; y < responses.rows; y += 2) {
      for (int x = left; x < responses.cols; x += 2) {
        Move& move = moves[static_cast<std::size_t>(y) * responses.cols + x];
        if (recover_moves) move = best_move(responses, costs, x, y);
        move.score = best.at(x / 2, y / 2);
      }
    }
  }
  return moves;
}

}  // namespace partloop
