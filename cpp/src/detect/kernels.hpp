// The kernels one at a time, on plain arrays: for comparing them with the NumPy reference.
#pragma once

#include <vector>

#include "detect/filter_bank.hpp"
#include "detect/star.hpp"

namespace partloop {

/// Each filter's response wherever it lies wholly inside `cells`, for any number of channels: in the
/// frequency domain, or if `direct` by dot products.
std::vector<ScoreMap> correlate_inside(const Cells& cells, const std::vector<Cells>& filters, bool direct);

/// For every position as the anchor, row by row: the best move and its score.
std::vector<Move> distance_transform(const Plane& responses, const std::array<float, 4>& deformation,
                                     int reach, bool recover_moves);

}  // namespace partloop
