#include "detect/search.hpp"

#include "base/geometry.hpp"
#include "detect/grid_search.hpp"
#include "detect/pyramid_search.hpp"
#include "detect/suppress.hpp"
#include "features/neck.hpp"

namespace partloop {

PhotoFeatures neck_features(const Neck& neck, std::vector<FeatureMap> maps, int width, int height) {
  FeatureMap grid = search_grid(neck, maps);
  return {width, height, {}, grid.cells, std::move(grid.memory), std::move(maps)};
}

void Exclusions::add(const Box& region, float max_iou, float max_cover) {
  regions_.add(region);
  limits_.push_back({max_iou, max_cover});
  lowest_limit_ = std::min({lowest_limit_, max_iou, max_cover});
}

bool Exclusions::excludes(const Box& window) const {
  return regions_.any_overlapping(window, lowest_limit_, [&](int i) {
    return suppresses(regions_[i], window, limits_[i].max_iou, limits_[i].max_cover);
  });
}

bool Query::admits(const Box& box) const { return has_area(box) && !avoid.excludes(box); }

float smallest_share(const Category& category, int width, int height, float min_size) {
  const float side = std::sqrt(static_cast<float>(width) * height);
  // Box regression can enlarge a window.
  if (min_size > 0) return 0.85f * min_size / side;
  if (category.min_box_pixels == 0) return category.smallest;
  return std::min(category.smallest, 0.6f * category.min_box_pixels / side);
}

std::unique_ptr<Scanner> make_scanner(Features features, const Category& category) {
  return features == Features::kHog ? make_pyramid_scanner(category) : make_grid_scanner(category);
}

}  // namespace partloop
