// Which parts of a photo the backbone sees, and at which resolutions.
#pragma once

#include "partloop/detector.hpp"

namespace partloop {

/// The categories that search the same grids: those of one neck or, without one, of one resolution.
struct CategoryGroup {
  const Neck* neck = nullptr;
  int patches = 0;
  std::vector<int> categories;
  float min_box_pixels = 0, max_box_pixels = 0;  ///< Over the categories.
};

std::vector<CategoryGroup> group_categories(const Model& model);

/// How a group with a neck cuts a large photo into tiles.
struct Tiling {
  float patch;          ///< A patch's side in the largest training photos, in pixels.
  float side, overlap;  ///< Of the tiles, in patches.
};

Tiling tiling(Features features, const CategoryGroup& group);

struct PlannedView {
  View view;
  /// A tile reports the boxes whose centres lie in its core. The rest of it is their context.
  Box core;
};

PlannedView whole_view(const CategoryGroup& group, int width, int height);

/// The whole view first. `min_size` is as in DetectOptions.
std::vector<PlannedView> plan_views(Features features, const CategoryGroup& group, int width, int height,
                                    float min_size);

}  // namespace partloop
