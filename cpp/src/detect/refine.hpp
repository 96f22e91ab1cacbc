// From scored windows to detections, for a category with a neck: the edge head, then suppression.
#pragma once

#include "detect/search.hpp"
#include "partloop/detector.hpp"

namespace partloop {

/// As `find`. A detection's score is its window's, less a penalty for the uncertainty of its edges.
std::vector<Detection> find_and_refine(const Search& search, const Query& query);

}  // namespace partloop
