#include "detect/refine.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/edge_head.hpp"
#include "detect/grid_constants.hpp"
#include "detect/matrix_nms.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

Detection refine(const Search& search, const Window& window, const std::vector<int>& heads, EdgePass& pass) {
  const PhotoFeatures& features = search.features;
  Detection detection;
  detection.box = search.box(window);
  float spread = kUnrefinedSpread;
  for (std::size_t done = 0; window.score >= kLowestRefined && done < heads.size(); ++done) {
    pass.sample(features.maps, stretch(detection.box, 1.f / features.width, 1.f / features.height));
    pass.run(pass.neck.heads[heads[done]]);
    const Box moved = clip(moved_box(detection.box, pass), features.width, features.height);
    if (!has_area(moved)) break;
    // The result is the mean of the passes.
    const auto add = [&](float& mean, float value) { mean += (value - mean) / (done + 1); };
    for (const auto edge : {&Box::x1, &Box::y1, &Box::x2, &Box::y2}) add(detection.box.*edge, moved.*edge);
    add(spread, pass.spread);
  }
  detection.score = window.score - kSpreadPenalty * spread;
  const Component& component = search.category.components[window.component];
  if (!component.parts.empty()) {
    const WindowFeatures under = search.features_under(window);
    detection.parts = part_boxes(component, under, place(component, search.category.reach, under));
  }
  return detection;
}

}  // namespace

std::vector<Detection> find_and_refine(const Search& search, const Query& query) {
  const Neck& neck = *search.category.grid.neck;
  // With parts, the scan scores only about as many windows as are asked for, and many become one box.
  Query wider = query;
  wider.top = std::min(query.top, 1 << 20) + 7 * std::min(query.top, 6);
  const std::vector<Window> scanned = search.scan(wider);
  if (scanned.empty()) return {};
  const std::vector<int> heads = heads_in_turn(neck, query.head);
  EdgePass pass(neck);
  std::vector<Detection> candidates;
  int refined = 0;
  for (std::int64_t wanted = query.top > 0 ? 2LL * query.top + 8 : scanned.size();; wanted *= 2) {
    const int count = static_cast<int>(std::min<std::int64_t>(wanted, scanned.size()));
    const auto windows = distinct(search, scanned, count, kCandidateIou);
    for (; refined < static_cast<int>(windows.size()); ++refined) {
      check_interrupt();
      Detection found = refine(search, windows[refined], heads, pass);
      if (std::isfinite(found.score) && found.score >= query.threshold && has_area(found.box) &&
          found.box.area() >= query.min_size * query.min_size) {
        candidates.push_back(std::move(found));
      }
    }
    auto kept = matrix_nms(candidates);
    keep_best(kept, query.threshold, query.top);
    if (refined < wanted || query.top == 0) return kept;
    // No detection scores more than its window, and nearly all score less by this much.
    const float least_penalty = query.effort == Effort::kFull ? 0 : 0.25f;
    const bool full = static_cast<int>(kept.size()) == query.top;
    if (full && kept.back().score >= windows.back().score - least_penalty) return kept;
  }
}

}  // namespace partloop
