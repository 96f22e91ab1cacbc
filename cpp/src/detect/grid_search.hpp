// Searching a backbone's grid.
//
// A grid has one scale, so a window of any size and shape is pooled into the root's cells instead: the
// object fills the inner ones, and the outer ring sees its surroundings. Pooling is linear and separable,
// so the filter is applied to the patches first, and all windows' scores follow from two more products.
#pragma once

#include "detect/search.hpp"

namespace partloop {

std::unique_ptr<Scanner> make_grid_scanner(const Category& category);

/// In patches. It is under one only for a category that was trained on boxes so small.
float shortest_side(const Category& category);

}  // namespace partloop
