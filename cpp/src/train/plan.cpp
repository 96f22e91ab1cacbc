#include "train/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "base/box_index.hpp"
#include "base/cells.hpp"
#include "base/geometry.hpp"
#include "features/neck.hpp"

namespace partloop {
namespace {

// A box stretched this much from a root's aspect still overlaps one of its windows by about 0.55.
constexpr float kMaxStretch = 2.2f, kSuitedStretch = 1.6f;
// A box fits a window if it has at least this share of its area.
constexpr float kLeastFill = 0.5f;

float log_aspect(const Box& box) { return std::log(box.width() / box.height()); }
float log_aspect(const Filter& root) { return std::log((root.cols - 2.f * kRing) / (root.rows - 2 * kRing)); }
float relative_size(const Box& box, const TrainingPhoto& photo) {
  return std::sqrt(box.area() / photo.width / photo.height);
}

float quantile(std::vector<float> values, double share) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1) + 0.5);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

template <class Measure>
auto measure_boxes(const std::vector<TrainingPhoto>& photos, Measure measure) {
  std::vector<std::invoke_result_t<Measure, Box, TrainingPhoto>> values;
  for (const TrainingPhoto& photo : photos) {
    for (const LabelledBox& label : photo.boxes) {
      if (!label.ignore && photo.is_measured()) values.push_back(measure(label.box, photo));
    }
  }
  return values;
}

// The medians of `count` groups of sorted values, by Lloyd's algorithm; none if a group is too small to
// learn.
std::vector<float> group_centres(const std::vector<float>& sorted, int count) {
  const int size = static_cast<int>(sorted.size());
  std::vector<float> centres;
  for (int group = 0; group < count; ++group) centres.push_back(sorted[(2 * group + 1) * size / (2 * count)]);
  for (int round = 0; round < 10; ++round) {
    std::vector<float> next;
    auto begin = sorted.begin();
    for (int group = 0; group < count; ++group) {
      const auto end = group + 1 < count
                           ? std::upper_bound(begin, sorted.end(), (centres[group] + centres[group + 1]) / 2)
                           : sorted.end();
      if (count > 1 && end - begin < std::max(kFewestBoxes, size / 12)) return {};
      next.push_back(begin[(end - begin) / 2]);
      begin = end;
    }
    centres = next;
  }
  return centres;
}

// As few aspects as suit most boxes: each extra component leaves fewer examples for the others.
std::vector<float> choose_aspects(std::vector<float> aspects) {
  constexpr int kMaxShapes = 3;
  std::sort(aspects.begin(), aspects.end());
  std::vector<float> chosen;
  for (int count = 1; count <= kMaxShapes; ++count) {
    const auto centres = group_centres(aspects, count);
    if (centres.empty()) continue;
    chosen = centres;
    const auto share_within = [&](float stretch) {
      const auto is_near = [&](float aspect) {
        return std::any_of(centres.begin(), centres.end(),
                           [&](float centre) { return std::abs(aspect - centre) < std::log(stretch); });
      };
      return 1.f * std::count_if(aspects.begin(), aspects.end(), is_near) / aspects.size();
    };
    if (share_within(kSuitedStretch) >= 0.8f && share_within(kMaxStretch) >= 0.95f) break;
  }
  return chosen;
}

int object_cells(const Filter& root) { return (root.rows - 2 * kRing) * (root.cols - 2 * kRing); }

// Adds a component of about `cells` cells for each of the boxes' usual aspects.
void add_shapes(const Encoding& encoding, const std::vector<Box>& boxes, float cells, float max_size,
                Category& category) {
  std::vector<float> aspects;
  for (const Box& box : boxes) aspects.push_back(log_aspect(box));
  const int shortest = max_size > 0 ? 1 : 2;
  std::set<std::pair<int, int>> made;
  for (const float centre : choose_aspects(aspects)) {
    const float aspect = std::exp(centre);
    const int rows = std::clamp<int>(std::lround(std::sqrt(cells / aspect)), shortest, 24);
    const int cols = std::clamp<int>(std::lround(rows * aspect), shortest, 24);
    if (!made.emplace(rows, cols).second) continue;
    Component component;
    component.root = zero_filter(rows + 2 * kRing, cols + 2 * kRing, kHogChannels);
    component.max_size = max_size;
    category.components.resize(category.components.size() + encoding.sides());
    encoding.set_shape(category, encoding.shapes(category) - 1, std::move(component));
  }
}

// Boxes too small for a root with parts, even in an enlarged photo, get components of their own: a few cells
// on the finest levels, with no parts (Park, Ramanan and Fowlkes, 2010).
void plan_pyramid(const Encoding& encoding, const std::vector<TrainingPhoto>& photos, Category& category) {
  constexpr float kCellArea = 64, kFewestCells = 25, kUsualCells = 36, kMostCells = 61;
  constexpr float kSmallArea = kLeastFill * kFewestCells * kCellArea / 4, kSmallCellArea = kCellArea / 16;
  constexpr float kSmallMaxSize = 24, kUnlimitedSize = 1e6f;
  auto boxes = measure_boxes(photos, [](const Box& box, const TrainingPhoto&) { return box; });
  const auto areas_of = [](const std::vector<Box>& some) {
    std::vector<float> areas;
    for (const Box& box : some) areas.push_back(box.area());
    return areas;
  };
  const auto areas = areas_of(boxes);
  const auto split = std::stable_partition(boxes.begin(), boxes.end(),
                                           [](const Box& box) { return box.area() >= kSmallArea; });
  std::vector<Box> small(split, boxes.end());
  if (small.size() < std::max<double>(kFewestBoxes, 0.05 * boxes.size())) small.clear();
  boxes.resize(boxes.size() - small.size());

  // A finer root is more accurate, if nearly every box fills it and there are enough boxes to learn it from.
  const float fine_cells = std::min({quantile(areas, 0.02) / kCellArea, areas.size() / 2.f, kMostCells});
  const float cells =
      std::max(fine_cells, std::clamp(quantile(areas, 0.1) / kCellArea, kFewestCells, kUsualCells));
  if (boxes.size() >= kFewestBoxes) add_shapes(encoding, boxes, cells, 0, category);
  if (!small.empty()) {
    add_shapes(encoding, small, std::clamp(quantile(areas_of(small), 0.1) / kSmallCellArea, 4.f, 16.f),
               category.components.empty() ? kUnlimitedSize : kSmallMaxSize, category);
  }
  const auto too_small =
      std::count_if(areas.begin(), areas.end(), [&](float area) { return area < 0.65f * cells * kCellArea; });
  category.pyramid.magnify = too_small > 1 && too_small > 0.02 * areas.size();
  category.pyramid.pad_x = category.pyramid.pad_y = 6;
  category.pyramid.ring = kRing;
  category.max_iou = 1;
  category.max_cover = 0.5f;
}

bool fits_root(const Category& category, const Component& component, const Box& box) {
  const float cell = (category.pyramid.magnify ? 4 : 8) / (component.max_size > 0 ? 2 : 1);
  return std::abs(log_aspect(box) - log_aspect(component.root)) <= std::log(kMaxStretch) &&
         box.area() >= kLeastFill * object_cells(component.root) * cell * cell &&
         (component.max_size == 0 || box.area() <= component.max_size * component.max_size);
}

// Loosens the suppression rule where it would remove many of the true boxes, as with nested objects.
void plan_suppression(const std::vector<TrainingPhoto>& photos, Category& category) {
  constexpr float kToleratedLoss = 0.05f, kDuplicateIou = 0.8f, kMargin = 0.1f;
  std::vector<float> ious, covers;  // Each box's highest, with another box.
  for (const TrainingPhoto& photo : photos) {
    BoxIndex boxes;
    for (const LabelledBox& label : photo.boxes) {
      if (!label.ignore && photo.is_measured()) boxes.add(label.box);
    }
    for (int index = 0; index < boxes.size(); ++index) {
      const Box& box = boxes[index];
      float &most_iou = ious.emplace_back(), &most_cover = covers.emplace_back();
      boxes.any_overlapping(box, 0.3f, [&](int other) {
        if (const float shared = iou(box, boxes[other]); shared < kDuplicateIou) {
          most_iou = std::max(most_iou, shared);
          most_cover = std::max(most_cover, intersection(box, boxes[other]) / box.area());
        }
        return false;
      });
    }
  }
  const float usual_iou = quantile(ious, 1 - kToleratedLoss),
              usual_cover = quantile(covers, 1 - kToleratedLoss);
  if (usual_iou <= category.max_iou && std::min(usual_cover, 1.f) <= category.max_cover) return;
  category.max_iou = std::clamp(usual_iou + kMargin, 0.35f, 0.65f);
  category.max_cover = std::clamp(usual_cover + 2 * kMargin, category.max_cover, 1.f);
}

void plan_grid(const Recipe& recipe, const std::vector<TrainingPhoto>& photos,
               const std::shared_ptr<const Neck>& neck, Category& category) {
  const int side = recipe.root_side + 2 * kRing;
  Component component;
  component.root = zero_filter(side, side, search_channels(*neck));
  category.components = {component};
  category.reach = 1;
  category.grid.patches = neck->patches;
  category.grid.neck = neck;
  const auto aspects =
      measure_boxes(photos, [](const Box& box, const TrainingPhoto&) { return log_aspect(box); });
  // The fewer the boxes, the wider the range of aspects searched.
  const float slack = 0.25f + 1.f / std::sqrt(static_cast<float>(aspects.size()));
  category.grid.min_aspect = std::exp(quantile(aspects, 0.02) - slack);
  category.grid.max_aspect = std::exp(quantile(aspects, 0.98) + slack);
  category.max_iou = 0.35f;
  category.max_cover = 1;
}

}  // namespace

int count_objects(const TrainingPhoto& photo) {
  const auto is_object = [](const LabelledBox& label) { return !label.ignore; };
  return static_cast<int>(std::count_if(photo.boxes.begin(), photo.boxes.end(), is_object));
}

Category plan_category(const Encoding& encoding, const std::vector<TrainingPhoto>& photos,
                       const std::shared_ptr<const Neck>& neck) {
  Category category;
  if (encoding.features == Features::kHog) {
    plan_pyramid(encoding, photos, category);
  } else {
    plan_grid(encoding.recipe, photos, neck, category);
  }
  plan_suppression(photos, category);
  return category;
}

bool suits_fine_root(const std::vector<TrainingPhoto>& photos) {
  constexpr std::size_t kFewest = 40;
  constexpr float kLeastPatchesAcross = 8;
  const auto sides = measure_boxes(photos, [](const Box& box, const TrainingPhoto& photo) {
    return relative_size(box, photo) * std::sqrt(static_cast<float>(photo.patches));
  });
  int with_less_without = 0;
  for (const TrainingPhoto& photo : photos) {
    if (photo.is_measured()) with_less_without += count_objects(photo) > 0 ? 1 : -1;
  }
  return with_less_without > 0 && sides.size() >= kFewest && quantile(sides, 0.5) >= kLeastPatchesAcross;
}

bool fits(Features features, const Category& category, const Box& box, const TrainingPhoto& photo) {
  if (features != Features::kHog) {
    const float patch = std::sqrt(static_cast<float>(photo.width) * photo.height / photo.patches);
    const float aspect = box.width() / box.height();
    return std::min(box.width() / patch, 1.f) * std::min(box.height() / patch, 1.f) >= 0.15f &&
           aspect * 1.5f >= category.grid.min_aspect && aspect <= 1.5f * category.grid.max_aspect;
  }
  return std::min(photo.width, photo.height) >= (category.pyramid.magnify ? 20 : 40) &&
         std::any_of(category.components.begin(), category.components.end(),
                     [&](const Component& component) { return fits_root(category, component, box); });
}

void record_box_sizes(Features features, const std::vector<TrainingPhoto>& photos, Category& category) {
  auto sizes = measure_boxes(photos, [&](const Box& box, const TrainingPhoto& photo) {
    return fits(features, category, box, photo) ? std::sqrt(box.area()) : 0;
  });
  sizes.erase(std::remove(sizes.begin(), sizes.end(), 0.f), sizes.end());
  if (sizes.empty()) return;
  category.min_box_pixels = quantile(sizes, 0);
  category.max_box_pixels = quantile(sizes, 1);
}

float smallest_in_training(Features features, const Category& category,
                           const std::vector<TrainingPhoto>& photos) {
  const auto sizes = measure_boxes(photos, [&](const Box& box, const TrainingPhoto& photo) {
    return fits(features, category, box, photo) ? relative_size(box, photo) : 1;
  });
  const float slack = features == Features::kHog ? 0.8f : 0.6f;
  return slack * quantile(sizes, 0) * (1 - 0.8f / std::sqrt(static_cast<float>(sizes.size())));
}

int nearest_shape(const Encoding& encoding, const Category& category, const Box& box) {
  const auto distance = [&](int shape) {
    const Component& component = encoding.shape(category, shape);
    return std::tuple(!fits_root(category, component, box), component.max_size > 0,
                      std::abs(log_aspect(box) - log_aspect(component.root)));
  };
  int nearest = 0;
  for (int shape = 1; shape < encoding.shapes(category); ++shape) {
    if (distance(shape) < distance(nearest)) nearest = shape;
  }
  return nearest;
}

Component with_parts(const Encoding& encoding, Component component) {
  if (component.max_size > 0) return component;
  const Cells root = cells_of(component.root);
  const int rows = 2 * root.rows, cols = 2 * root.cols;
  const int height = std::min(encoding.recipe.part_side, rows),
            width = std::min(encoding.recipe.part_side, cols);
  const auto under = [&](int x, int y) { return cell_at(root, x / 2, y / 2); };
  std::vector<float> energy;
  for (int at = 0; at < rows * cols; ++at) {
    const float* cell = under(at % cols, at / cols);
    energy.push_back(std::accumulate(cell, cell + root.channels - 1, 1e-12f, [](float total, float weight) {
      return weight > 0 ? total + weight * weight : total;
    }));
  }
  const auto each_cell = [&](const Part& part, auto use) {
    for (int at = 0; at < height * width; ++at) use(part.anchor_x + at % width, part.anchor_y + at / width);
  };

  const int count = std::clamp(rows * cols * 3 / (2 * height * width), 1, encoding.recipe.parts);
  for (int made = 0; made < count; ++made) {
    Part best, candidate;
    float most = -1;
    for (candidate.anchor_y = 0; candidate.anchor_y + height <= rows; ++candidate.anchor_y) {
      for (candidate.anchor_x = 0; candidate.anchor_x + width <= cols; ++candidate.anchor_x) {
        float total = 0;
        each_cell(candidate, [&](int x, int y) { total += energy[y * cols + x]; });
        if (total > most) most = total, best = candidate;
      }
    }
    best.filter = {height, width, root.channels, {}};
    each_cell(best, [&](int x, int y) {
      // Four fine cells lie under each of the root's.
      for (int c = 0; c < root.channels; ++c) best.filter.weights.push_back(under(x, y)[c] / 4);
      energy[y * cols + x] *= 0.1f;
    });
    best.deformation = {encoding.recipe.initial_deformation, 0, encoding.recipe.initial_deformation, 0};
    component.parts.push_back(std::move(best));
  }
  component.regression.clear();
  return component;
}

}  // namespace partloop
