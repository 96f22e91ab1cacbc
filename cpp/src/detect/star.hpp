// Scoring one star model at one place. Shared by both kinds of feature, and by search and training.
#pragma once

#include <vector>

#include "detect/score.kernel.hpp"
#include "features/feature_map.hpp"
#include "partloop/model.hpp"
#include "partloop/photo.hpp"

namespace partloop {

inline Cells cells_of(const Filter& filter) {
  return packed_cells(filter.weights.data(), filter.rows, filter.cols, filter.channels);
}

inline Filter zero_filter(int rows, int cols, int channels) {
  return {rows, cols, channels, std::vector<float>(static_cast<std::size_t>(rows) * cols * channels)};
}

/// The features under one window.
struct WindowFeatures {
  Cells root;  ///< As large as the root filter.
  Cells fine;  ///< At twice the resolution; the root's corner is at (fine_x, fine_y).
  int fine_x = 0, fine_y = 0;
  Rect bounds;  ///< The cells of `fine` that a part may cover.
  Box frame;    ///< The pixels that the root filter covers.
  Prior prior{};
  Buffer root_memory, fine_memory;
};

/// A part's best placement, as an offset from its anchor.
struct Move {
  int x = 0, y = 0;
  float score = 0;
};

struct Placement {
  float score = 0;
  std::vector<Move> moves;
};

MoveCosts move_costs(const std::array<float, 4>& deformation, int reach);

/// The best move from the anchor at (x, y), given a part's responses. Ties go to the first in row order.
Move best_move(const Plane& responses, const MoveCosts& costs, int x, int y);

/// One part's responses around many anchors, each response computed once and only when needed.
class PartResponses {
 public:
  /// Every later anchor lies within `anchors`.
  PartResponses(const Part& part, int reach, const Cells& fine, const Rect& bounds, const Rect& anchors);
  Move best(int x, int y);

 private:
  Cells filter_, fine_;
  MoveCosts costs_;
  Rect area_;
  Buffer known_, edge_;
};

float dot(const Filter& filter, const Cells& cells);
float prior_score(const Component& component, const Prior& prior);
Placement place(const Component& component, int reach, const WindowFeatures& window_features);
std::vector<Box> part_boxes(const Component& component, const WindowFeatures& window_features,
                            const Placement& placement);

/// The root plus its parts, unmoved and at its own resolution: one filter that approximates the full score.
Filter merged_filter(const Component& component);

}  // namespace partloop
