#include "detect/views.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/geometry.hpp"
#include "detect/grid_constants.hpp"

namespace partloop {
namespace {

// `min_size` can enlarge the photo this many times more than training did.
constexpr float kMaxEnlargement = 4;

struct Span {
  int from, to;
  float core_from, core_to;
};

// Equal spans of at most `longest` that overlap by `overlap`. The cores overlap a little, so that an object
// on the line between two is lost by neither.
std::vector<Span> split(int length, float longest, float overlap) {
  const int count = std::max(1, static_cast<int>(std::ceil((length - overlap) / (longest - overlap))));
  const float step = (length - overlap) / count, margin = kCoreMargin * overlap;
  std::vector<Span> spans;
  for (int i = 0; i < count; ++i) {
    const bool last = i + 1 == count;
    const int from = static_cast<int>(i * step);
    const int to = last ? length : std::min(length, static_cast<int>(std::ceil((i + 1) * step + overlap)));
    spans.push_back({from, to, i == 0 ? 0 : from + margin, last ? length : to - margin});
  }
  return spans;
}

}  // namespace

std::vector<CategoryGroup> group_categories(const Model& model) {
  std::vector<std::int32_t> indices;
  const auto necks = distinct_necks(model, indices);
  std::map<std::pair<int, int>, CategoryGroup> groups;
  for (std::size_t index = 0; index < indices.size(); ++index) {
    const Category& category = model.categories[index];
    CategoryGroup& group = groups[{category.grid.patches, indices[index]}];
    if (group.categories.empty()) {
      const Neck* neck = indices[index] < 0 ? nullptr : necks[indices[index]].get();
      group = {neck, category.grid.patches, {}, category.min_box_pixels, 0};
    }
    group.categories.push_back(static_cast<int>(index));
    group.min_box_pixels = std::min(group.min_box_pixels, category.min_box_pixels);
    group.max_box_pixels = std::max(group.max_box_pixels, category.max_box_pixels);
  }
  std::vector<CategoryGroup> all;
  for (auto& [key, group] : groups) all.push_back(std::move(group));
  return all;
}

Tiling tiling(Features features, const CategoryGroup& group) {
  const float across = std::sqrt(group.patches), patch = group.neck->max_photo_pixels / across;
  // A transformer's time grows with the square of its patches, so its tiles are smaller.
  const float side = std::max(features == Features::kFast ? 64.f : 28.f, 1.25f * across);
  return {patch, side, std::clamp(group.max_box_pixels / patch, 4.f, 0.4f * side)};
}

PlannedView whole_view(const CategoryGroup& group, int width, int height) {
  return {{0, 0, width, height, group.patches}, whole(width, height)};
}

std::vector<PlannedView> plan_views(Features features, const CategoryGroup& group, int width, int height,
                                    float min_size) {
  std::vector<PlannedView> views{whole_view(group, width, height)};
  if (!group.neck) return views;
  const float side = std::sqrt(static_cast<float>(width) * height), across = std::sqrt(group.patches);
  const auto patches_of = [](int cols, int rows, float patch) {
    return std::max(1, static_cast<int>(std::lround(cols / patch * rows / patch)));
  };
  if (side * kScaleTolerance < group.neck->min_photo_pixels) {
    const int patches = patches_of(width, height, group.neck->min_photo_pixels / across);
    views.push_back({{0, 0, width, height, patches}, whole(width, height)});
  }

  const auto [learnt_patch, tile_patches, overlap_patches] = tiling(features, group);
  const bool sized = min_size > 0 && group.min_box_pixels > 0;
  float patch = learnt_patch * (sized ? std::max(min_size / group.min_box_pixels, 1 / kMaxEnlargement) : 1);
  patch = std::max(patch, 1 / std::sqrt(kMaxPatchesPerPixel));
  for (; patch * kScaleTolerance < side / across; patch *= 2) {
    for (const Span& down : split(height, tile_patches * patch, overlap_patches * patch)) {
      for (const Span& along : split(width, tile_patches * patch, overlap_patches * patch)) {
        const int cols = along.to - along.from, rows = down.to - down.from;
        views.push_back({{along.from, down.from, cols, rows, patches_of(cols, rows, patch)},
                         {along.core_from, down.core_from, along.core_to, down.core_to}});
      }
    }
  }
  return views;
}

}  // namespace partloop
