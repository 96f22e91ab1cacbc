#include "detect/view_search.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/grid_constants.hpp"
#include "detect/suppress.hpp"
#include "features/grid.hpp"
#include "features/neck.hpp"

namespace partloop {
namespace {

struct Candidate {
  Detection detection;
  const PlannedView* view;
};

PhotoFeatures features_of(const CategoryGroup& group, const View& view, std::vector<Grid> maps) {
  if (maps.empty()) throw Error("the backbone gave no feature maps");
  for (Grid& map : maps) map.width = view.width, map.height = view.height;
  if (group.neck) return neck_features(*group.neck, reduce(*group.neck, maps), view.width, view.height);
  return {view.width, view.height, {}, checked_cells(maps[0]), {}, {}};
}

// Features change with scale, so scores mean nothing at sizes that training did not visit.
float smallest_in(const View& view, const Category& category, float min_size) {
  const float unit = std::sqrt(1.f * view.width * view.height * category.grid.patches / view.patches);
  return std::max(category.smallest, 0.75f * min_size / unit);
}

bool has_centre_in(const Box& box, const Box& core) {
  const float x = (box.x1 + box.x2) / 2, y = (box.y1 + box.y2) / 2;
  return x >= core.x1 && x <= core.x2 && y >= core.y1 && y <= core.y2;
}

// Each view has suppressed its own boxes. A piece of a large object can look like a whole one at another
// scale, so a box also removes the weaker ones of other views that lie inside it.
std::vector<Detection> merge_views(const Category& category, std::vector<Candidate> candidates, int top) {
  std::stable_sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return a.detection.score > b.detection.score;
  });
  std::vector<Detection> kept;
  std::vector<const PlannedView*> views;
  BoxIndex boxes;
  const float least_overlap = std::min(kMaxCoverAcrossViews, category.max_iou);
  for (Candidate& candidate : candidates) {
    if (top > 0 && static_cast<int>(kept.size()) == top) break;
    const Box& box = candidate.detection.box;
    const auto removes_it = [&](int i) {
      return views[i] != candidate.view && suppresses(boxes[i], box, category.max_iou, kMaxCoverAcrossViews);
    };
    if (boxes.any_overlapping(box, least_overlap, removes_it)) continue;
    boxes.add(box);
    views.push_back(candidate.view);
    kept.push_back(std::move(candidate.detection));
  }
  return kept;
}

}  // namespace

void search_views(const Model& model, const CategoryGroup& group,
                  const std::vector<std::shared_ptr<const Scanner>>& scanners,
                  const std::vector<Query>& queries, const std::vector<PlannedView>& views,
                  const RunBackbone& backbone, int threads, std::vector<std::vector<Detection>>& found) {
  const int count = static_cast<int>(group.categories.size());
  std::vector<std::vector<Candidate>> candidates(count);
  for (const PlannedView& planned : views) {
    const View& view = planned.view;
    const PhotoFeatures features = features_of(group, view, backbone(view));
    parallel_for(count, threads, [&](int member) {
      const int index = group.categories[member];
      Query query = queries[index];
      query.smallest = smallest_in(view, model.categories[index], query.min_size);
      for (Detection& detection : find(*scanners[index]->open(features), std::move(query))) {
        detection.box = shift(detection.box, view.x, view.y);
        for (Box& part : detection.parts) part = shift(part, view.x, view.y);
        if (has_centre_in(detection.box, planned.core))
          candidates[member].push_back({std::move(detection), &planned});
      }
    });
  }
  for (int member = 0; member < count; ++member) {
    const int index = group.categories[member];
    found[index] = merge_views(model.categories[index], std::move(candidates[member]), queries[index].top);
  }
}

}  // namespace partloop
