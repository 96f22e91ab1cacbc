// From a backbone's maps to the reduced maps and the grid that all categories search.
#pragma once

#include <vector>

#include "features/feature_map.hpp"
#include "partloop/model.hpp"
#include "partloop/photo.hpp"

namespace partloop {

/// The channels of the searched grid: each reduction's, zeros up to a multiple of 8, and a constant last.
int search_channels(const Neck& neck);

/// Throws Error unless the maps are those that the neck was learnt on.
std::vector<FeatureMap> reduce(const Neck& neck, const std::vector<Grid>& maps);

/// The reduced maps side by side, each interpolated to the size of the first.
FeatureMap search_grid(const Neck& neck, const std::vector<FeatureMap>& reduced);

}  // namespace partloop
