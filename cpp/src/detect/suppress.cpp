#include "detect/suppress.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/refine.hpp"

namespace partloop {
namespace {

// A total order, so that results do not depend on how threads shared the windows.
constexpr auto worse = [](const Window& a, const Window& b) {
  if (a.score != b.score) return a.score < b.score;
  return std::tie(a.level, a.component, a.y, a.x) > std::tie(b.level, b.component, b.y, b.x);
};

Box regress(const Component& component, const Box& box, const WindowFeatures& window_features,
            const std::vector<Box>& parts) {
  if (component.regression.empty()) return box;
  const std::size_t columns = component.regression.size() / 4;
  const auto inputs = regression_inputs(box, window_features, parts, columns > 2 * parts.size() + 3);
  const auto offset = [&](int edge, float side) {
    const auto weights = component.regression.begin() + edge * columns;
    const float shift = std::transform_reduce(inputs.begin(), inputs.end(), weights, 0.f);
    return std::isfinite(shift) ? regression_unit(side) * shift : 0;
  };
  return {box.x1 + offset(0, box.width()), box.y1 + offset(1, box.height()), box.x2 + offset(2, box.width()),
          box.y2 + offset(3, box.height())};
}

Detection to_detection(const Search& search, const Window& window) {
  const Category& category = search.category;
  const Component& component = category.components[window.component];
  const WindowFeatures window_features = search.features_under(window);
  const Placement placement = place(component, category.reach, window_features);
  Detection detection;
  detection.score = placement.score;
  detection.parts = part_boxes(component, window_features, placement);
  detection.box = clip(regress(component, search.box(window), window_features, detection.parts),
                       search.features.width, search.features.height);
  if (!has_area(detection.box)) detection.box = search.box(window);
  return detection;
}

// Removes and returns the best window that is not `skipped`. Where the next few score the same but for
// rounding, their unrounded scores decide.
template <class Skipped>
std::optional<Window> pop_best(const Search& search, float error, BestFirst& queue, Skipped skipped) {
  const std::size_t most_ties = error > 0 ? 4 : 1;
  std::vector<Window> ties;
  while (!queue.empty() && ties.size() < most_ties &&
         (ties.empty() || queue.best().score >= ties[0].score - 2 * error)) {
    if (const Window window = queue.pop(); !skipped(search.box(window))) ties.push_back(window);
  }
  if (ties.empty()) return {};
  if (ties.size() == 1) return ties[0];
  for (Window& window : ties) window = search.best_of({window});
  std::sort(ties.begin(), ties.end(), worse);
  std::for_each(ties.begin(), ties.end() - 1, [&](const Window& window) { queue.push(window); });
  return ties.back();
}

std::vector<Detection> suppress(const Search& search, const Query& query, int top) {
  const Category& category = search.category;
  std::vector<Detection> kept;
  BoxIndex kept_boxes, rejected;
  const float min_cover = std::min(category.max_iou, category.max_cover);
  const auto is_suppressed = [&](const Box& box) {
    return kept_boxes.any_overlapping(box, min_cover, [&](int i) {
      return suppresses(kept_boxes[i], box, category.max_iou, category.max_cover);
    });
  };
  // Placing parts is the costly step, so it is skipped where it could not change the outcome, and for a
  // window below the threshold that nearly coincides with a suppressed one.
  const auto is_skipped = [&](const Box& box) {
    constexpr float kSameIou = 0.7f;
    const auto suppresses_it = [&](int i) {
      return surely_suppresses(category, query.effort, kept_boxes[i], box);
    };
    return !has_area(box) || kept_boxes.any_overlapping(box, min_cover, suppresses_it) ||
           rejected.any_overlapping(box, kSameIou, [&](int i) { return iou(rejected[i], box) > kSameIou; });
  };
  const float error = query.effort == Effort::kRough ? 0 : search.scan_error();
  for (BestFirst queue(search.scan(query)); top <= 0 || static_cast<int>(kept.size()) < top;) {
    const std::optional<Window> best = pop_best(search, error, queue, is_skipped);
    if (!best) break;
    const Window& window = *best;
    check_interrupt();
    Detection detection = to_detection(search, window);
    if (std::isfinite(detection.score) && detection.box.area() >= query.min_size * query.min_size &&
        !is_suppressed(detection.box)) {
      kept_boxes.add(detection.box);
      kept.push_back(std::move(detection));
    } else if (query.effort != Effort::kFull && window.score < category.threshold) {
      rejected.add(search.box(window));
    }
  }
  return kept;
}

}  // namespace

BestFirst::BestFirst(std::vector<Window> windows) : heap_(std::move(windows)) {
  std::make_heap(heap_.begin(), heap_.end(), worse);
}

Window BestFirst::pop() {
  std::pop_heap(heap_.begin(), heap_.end(), worse);
  const Window best = heap_.back();
  heap_.pop_back();
  return best;
}

void BestFirst::push(const Window& window) {
  heap_.push_back(window);
  std::push_heap(heap_.begin(), heap_.end(), worse);
}

bool suppresses(const Box& stronger, const Box& weaker, float max_iou, float max_cover) {
  const float shared = intersection(stronger, weaker);
  return (max_cover < 1 && shared > max_cover * weaker.area()) ||
         (max_iou < 1 && shared > max_iou * (stronger.area() + weaker.area() - shared));
}

bool surely_suppresses(const Category& category, Effort effort, const Box& stronger, const Box& weaker) {
  const float margin = effort == Effort::kFull ? 0.9f : 0.3f;
  const auto deeper = [&](float limit) { return limit + (1 - limit) * margin; };
  return suppresses(stronger, weaker, deeper(category.max_iou), deeper(category.max_cover));
}

std::vector<Window> distinct(const Search& search, std::vector<Window> windows, int count, float max_iou,
                             float max_cover) {
  std::vector<Window> kept;
  Exclusions taken;
  for (BestFirst queue(std::move(windows)); !queue.empty() && static_cast<int>(kept.size()) < count;) {
    const Window window = queue.pop();
    const Box box = search.box(window);
    if (taken.excludes(box)) continue;
    kept.push_back(window);
    taken.add(box, max_iou, max_cover);
  }
  return kept;
}

std::vector<float> regression_inputs(const Box& box, const WindowFeatures& window_features,
                                     const std::vector<Box>& parts, bool with_features) {
  std::vector<float> inputs;
  const auto add_centre = [&](const Box& filter) {
    inputs.push_back((filter.x1 + filter.x2 - box.x1 - box.x2) / 2 / regression_unit(box.width()));
    inputs.push_back((filter.y1 + filter.y2 - box.y1 - box.y2) / 2 / regression_unit(box.height()));
  };
  add_centre(window_features.frame);
  for (const Box& part : parts) add_centre(part);
  inputs.push_back(1);
  for (int y = 0; with_features && y < window_features.root.rows; ++y) {
    inputs.insert(inputs.end(), cell_at(window_features.root, 0, y),
                  cell_at(window_features.root, window_features.root.cols, y));
  }
  return inputs;
}

std::vector<Detection> find(const Search& search, Query query) {
  if (search.category.grid.neck) return find_and_refine(search, query);
  const int top = query.top;
  const float threshold = query.threshold;
  query.threshold -= search.scan_error();
  auto found = suppress(search, query, top);
  // The scan counts distinct windows before regression, which can leave too few after it.
  if (query.effort == Effort::kDefault && query.threshold == kNoThreshold &&
      static_cast<int>(found.size()) < top) {
    query.top = 4 * std::min(top, 1 << 20);
    found = suppress(search, query, top);
  }
  const auto below = [&](const Detection& detection) { return detection.score < threshold; };
  found.erase(std::remove_if(found.begin(), found.end(), below), found.end());
  return found;
}

void keep_best(std::vector<Detection>& detections, float threshold, int top) {
  const auto too_weak = [&](const Detection& detection) { return !(detection.score >= threshold); };
  detections.erase(std::remove_if(detections.begin(), detections.end(), too_weak), detections.end());
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  if (top > 0 && detections.size() > static_cast<std::size_t>(top)) detections.resize(top);
}

std::vector<Detection> merge(const Category& category, std::vector<Detection> detections, int top) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  std::vector<Detection> kept;
  Exclusions taken;
  for (Detection& detection : detections) {
    if (top > 0 && static_cast<int>(kept.size()) == top) break;
    if (taken.excludes(detection.box)) continue;
    taken.add(detection.box, category.max_iou, category.max_cover);
    kept.push_back(std::move(detection));
  }
  return kept;
}

}  // namespace partloop
