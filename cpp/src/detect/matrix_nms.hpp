// Soft suppression of refined boxes: Matrix NMS (Wang et al. 2020).
#pragma once

#include <vector>

#include "partloop/detector.hpp"

namespace partloop {

/// Drops near duplicates, and lowers the score of any other box that overlaps a stronger one. So of two
/// objects that overlap, both can be found. The result is best first.
std::vector<Detection> matrix_nms(std::vector<Detection> candidates);

}  // namespace partloop
