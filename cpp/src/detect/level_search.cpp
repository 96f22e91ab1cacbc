#include "detect/level_search.hpp"

#include <algorithm>

#include "base/geometry.hpp"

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
      fine(level - pyramid.shape().interval < pyramid.shape().first
               ? Cells{}
               : pyramid[level - pyramid.shape().interval]),
      bounds(padded(fine, category.pyramid)),
      component(category.components[component]),
      reach_(category.reach),
      ring_(category.pyramid.ring),
      octave_(floor_div(level, pyramid.shape().interval)),
      cell_pixels_(pyramid.shape().cell_pixels(level)) {
  const float max_size = this->component.max_size;
  if (max_size > 0 ? object(0, 0).area() > max_size * max_size : !fine.channels) return;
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

Box LevelSearch::frame(int x, int y, int inset) const {
  return {(x + 1 + inset) * cell_pixels_, (y + 1 + inset) * cell_pixels_,
          (x + 1 + component.root.cols - inset) * cell_pixels_,
          (y + 1 + component.root.rows - inset) * cell_pixels_};
}

Prior LevelSearch::prior() const {
  Prior prior{};
  prior[std::clamp(octave_, 0, 2)] = 1;
  return prior;
}

Rect LevelSearch::windows_touching(const Box& box) const {
  const auto cell = [&](float pixel) { return static_cast<int>(pixel / cell_pixels_); };
  const int left = cell(box.x1) - component.root.cols - 1, top = cell(box.y1) - component.root.rows - 1;
  return overlap(windows, {left, top, cell(box.x2) - left, cell(box.y2) - top});
}

Rect LevelSearch::windows_around(const Box& box) const {
  if (windows.rows == 0) return {};
  const auto span = [&](float centre, int size, int first, int count) {
    const int before = static_cast<int>(std::floor(centre / cell_pixels_ - size / 2.f)) - 1;
    return std::pair(std::clamp(before, first, first + count - 1),
                     std::clamp(before + 1, first, first + count - 1));
  };
  const auto [left, right] = span((box.x1 + box.x2) / 2, component.root.cols, windows.x, windows.cols);
  const auto [top, bottom] = span((box.y1 + box.y2) / 2, component.root.rows, windows.y, windows.rows);
  return {left, top, right - left + 1, bottom - top + 1};
}

ScoreMap LevelSearch::score_all(const FilterBank::Responses& roots, int root,
                                const FilterBank::Responses& parts, int first_part) const {
  ScoreMap scores(windows.rows, windows.cols, prior_score(component, prior()));
  if (windows.rows == 0) return scores;
  roots.add(root, windows.x, windows.y, scores.plane);
  const Buffer scratch(transform_scratch_floats(bounds.cols));
  Buffer summed;
  for (const Part& part : component.parts) {
    add_best_moves(parts.of(first_part++, corners_within(bounds, part.filter), summed),
                   move_costs(part.deformation, reach_), fine_position(windows.x) + part.anchor_x - bounds.x,
                   fine_position(windows.y) + part.anchor_y - bounds.y, scores.plane, scratch.data());
  }
  return scores;
}

void LevelSearch::score_some(Window* first, Window* last) const {
  const Filter& root = component.root;
  const float bias = prior_score(component, prior());
  int left = first->x, right = left, top = first->y, bottom = top;
  Buffer scratch;
  for (Window* window = first; window != last; ++window) {
    window->score =
        bias + dot(root, view_cells(coarse, {window->x, window->y, root.cols, root.rows}, scratch));
    left = std::min(left, window->x), right = std::max(right, window->x);
    top = std::min(top, window->y), bottom = std::max(bottom, window->y);
  }
  for (const Part& part : component.parts) {
    const auto x = [&](int root_x) { return fine_position(root_x) + part.anchor_x; };
    const auto y = [&](int root_y) { return fine_position(root_y) + part.anchor_y; };
    PartResponses responses(part, reach_, fine, bounds,
                            {x(left), y(top), x(right) - x(left) + 1, y(bottom) - y(top) + 1});
    for (Window* window = first; window != last; ++window)
      window->score += responses.best(x(window->x), y(window->y)).score;
  }
}

}  // namespace partloop
