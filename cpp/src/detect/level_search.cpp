#include "detect/level_search.hpp"

#include <algorithm>

namespace partloop {
namespace {

Rect padded(const Cells& cells, const PyramidLayout& layout) {
  const int x = layout.pad_x + 1, y = layout.pad_y + 1;
  return {-x, -y, cells.cols + 2 * x, cells.rows + 2 * y};
}

Rect corners_within(const Rect& area, const Filter& filter) {
  return {area.x, area.y, area.cols - filter.cols + 1, area.rows - filter.rows + 1};
}

}  // namespace

LevelSearch::LevelSearch(const Category& category, const Pyramid& pyramid, int level, int component)
    : coarse(pyramid[level]),
      fine(pyramid[level - pyramid.shape().interval]),
      bounds(padded(fine, category.pyramid)),
      component(category.components[component]),
      reach_(category.reach),
      octave_(floor_div(level, pyramid.shape().interval)),
      cell_pixels_(pyramid.shape().cell_pixels(level)) {
  const Rect roots = corners_within(padded(coarse, category.pyramid), this->component.root);
  int left = roots.x, top = roots.y, right = left + roots.cols - 1, bottom = top + roots.rows - 1;
  for (const Part& part : this->component.parts) {
    const Rect anchors = corners_within(bounds, part.filter);
    left = std::max(left, floor_div(anchors.x - part.anchor_x, 2));
    top = std::max(top, floor_div(anchors.y - part.anchor_y, 2));
    right = std::min(right, floor_div(anchors.x + anchors.cols - 2 - part.anchor_x, 2));
    bottom = std::min(bottom, floor_div(anchors.y + anchors.rows - 2 - part.anchor_y, 2));
  }
  if (left <= right && top <= bottom) windows = {left, top, right - left + 1, bottom - top + 1};
}

Box LevelSearch::frame(int x, int y) const {
  return {(x + 1) * cell_pixels_, (y + 1) * cell_pixels_, (x + 1 + component.root.cols) * cell_pixels_,
          (y + 1 + component.root.rows) * cell_pixels_};
}

Prior LevelSearch::prior() const {
  Prior prior{};
  prior[std::clamp(octave_, 0, 2)] = 1;
  return prior;
}

ScoreMap LevelSearch::score_roots(const FilterBank::Responses& roots, int filter) const {
  ScoreMap scores(windows.rows, windows.cols, bias());
  if (windows.rows > 0) roots.add(filter, windows.x, windows.y, scores.plane);
  return scores;
}

void LevelSearch::add_parts(const FilterBank::Responses& parts, int first_filter,
                            const ScoreMap& scores) const {
  if (windows.rows == 0) return;
  const Buffer scratch(transform_scratch_floats(bounds.cols));
  Buffer summed;
  for (const Part& part : component.parts) {
    add_best_moves(parts.of(first_filter++, corners_within(bounds, part.filter), summed),
                   move_costs(part.deformation, reach_), fine_position(windows.x) + part.anchor_x - bounds.x,
                   fine_position(windows.y) + part.anchor_y - bounds.y, scores.plane, scratch.data());
  }
}

float LevelSearch::response(const Filter& filter, int x, int y, Buffer& scratch) const {
  return dot(filter, view_cells(coarse, {x, y, filter.cols, filter.rows}, scratch));
}

void LevelSearch::add_part(const Part& part, std::vector<Window>& some) const {
  if (some.empty()) return;
  int left = some[0].x, right = left, top = some[0].y, bottom = top;
  for (const Window& window : some) {
    left = std::min(left, window.x), right = std::max(right, window.x);
    top = std::min(top, window.y), bottom = std::max(bottom, window.y);
  }
  PartResponses responses(part, reach_, fine, bounds,
                          {fine_position(left) + part.anchor_x, fine_position(top) + part.anchor_y,
                           2 * (right - left) + 1, 2 * (bottom - top) + 1});
  for (Window& window : some) {
    window.score +=
        responses.best(fine_position(window.x) + part.anchor_x, fine_position(window.y) + part.anchor_y)
            .score;
  }
}

}  // namespace partloop
