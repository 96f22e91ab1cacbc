#include "detect/star.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/geometry.hpp"

namespace partloop {

MoveCosts move_costs(const std::array<float, 4>& deformation, int reach) {
  MoveCosts costs;
  costs.reach = reach;
  for (int move = -reach; move <= reach; ++move) {
    const float d = static_cast<float>(-move);
    costs.across[reach + move] = (deformation[0] * d + deformation[1]) * d;
    costs.down[reach + move] = (deformation[2] * d + deformation[3]) * d;
  }
  return costs;
}

Move best_move(const Plane& responses, const MoveCosts& costs, int x, int y) {
  const Rect near = overlap(grow({x, y, 1, 1}, costs.reach), {0, 0, responses.cols, responses.rows});
  Move best{0, 0, -std::numeric_limits<float>::infinity()};
  for (int row = near.y; row < near.y + near.rows; ++row) {
    for (int col = near.x; col < near.x + near.cols; ++col) {
      const float score = responses.data[row * responses.stride + col] - costs.down[costs.reach + row - y] -
                          costs.across[costs.reach + col - x];
      if (score > best.score) best = {col - x, row - y, score};
    }
  }
  return best;
}

PartResponses::PartResponses(const Part& part, int reach, const Cells& fine, const Rect& bounds,
                             const Rect& anchors)
    : filter_(cells_of(part.filter)),
      fine_(fine),
      costs_(move_costs(part.deformation, reach)),
      area_(overlap(grow(anchors, reach),
                    {bounds.x, bounds.y, bounds.cols - filter_.cols + 1, bounds.rows - filter_.rows + 1})),
      known_(static_cast<std::size_t>(area_.rows) * area_.cols) {
  std::fill_n(known_.data(), static_cast<std::size_t>(area_.rows) * area_.cols,
              std::numeric_limits<float>::quiet_NaN());
}

Move PartResponses::best(int x, int y) {
  const Plane known{known_.data(), area_.rows, area_.cols, area_.cols};
  const Rect near = overlap(grow({x, y, 1, 1}, costs_.reach), area_);
  const Cells patch =
      view_cells(fine_, {near.x, near.y, near.cols + filter_.cols - 1, near.rows + filter_.rows - 1}, edge_);

  constexpr int kBatch = 128;
  const float* corners[kBatch];
  float *slots[kBatch], values[kBatch];
  int missing = 0;
  const auto compute_missing = [&] {
    correlate_at(filter_, corners, missing, patch.stride, values);
    while (missing-- > 0) *slots[missing] = values[missing];
    missing = 0;
  };
  for (int row = 0; row < near.rows; ++row) {
    if (missing + near.cols > kBatch) compute_missing();
    float* slot = known.data + (near.y - area_.y + row) * known.stride + near.x - area_.x;
    for (int col = 0; col < near.cols; ++col) {
      corners[missing] = cell_at(patch, col, row);
      slots[missing] = slot + col;
      missing += std::isnan(slot[col]);
    }
  }
  compute_missing();
  return best_move(known, costs_, x - area_.x, y - area_.y);
}

float dot(const Filter& filter, const Cells& cells) { return correlate_once(cells_of(filter), cells); }

float prior_score(const Component& component, const Prior& prior) {
  return std::inner_product(prior.begin(), prior.end(), component.prior.begin(), component.bias);
}

Placement place(const Component& component, int reach, const WindowFeatures& window_features) {
  Placement placement{
      dot(component.root, window_features.root) + prior_score(component, window_features.prior), {}};
  for (const Part& part : component.parts) {
    const int x = window_features.fine_x + part.anchor_x, y = window_features.fine_y + part.anchor_y;
    placement.moves.push_back(
        PartResponses(part, reach, window_features.fine, window_features.bounds, {x, y, 1, 1}).best(x, y));
    placement.score += placement.moves.back().score;
  }
  return placement;
}

std::vector<Box> part_boxes(const Component& component, const WindowFeatures& window_features,
                            const Placement& placement) {
  const float across = window_features.frame.width() / (2 * component.root.cols);
  const float down = window_features.frame.height() / (2 * component.root.rows);
  std::vector<Box> boxes;
  for (std::size_t p = 0; p < component.parts.size(); ++p) {
    const Part& part = component.parts[p];
    const float x = window_features.frame.x1 + (part.anchor_x + placement.moves[p].x) * across;
    const float y = window_features.frame.y1 + (part.anchor_y + placement.moves[p].y) * down;
    boxes.push_back({x, y, x + part.filter.cols * across, y + part.filter.rows * down});
  }
  return boxes;
}

Filter merged_filter(const Component& component) {
  Filter sum = component.root;
  for (const Part& part : component.parts) {
    const float* weight = part.filter.weights.data();
    for (int y = part.anchor_y; y < part.anchor_y + part.filter.rows; ++y) {
      for (int x = part.anchor_x; x < part.anchor_x + part.filter.cols; ++x) {
        for (int c = 0; c < sum.channels; ++c)
          sum.weights[(y / 2 * sum.cols + x / 2) * sum.channels + c] += *weight++;
      }
    }
  }
  return sum;
}

}  // namespace partloop
