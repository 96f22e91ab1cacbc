#include "detect/matrix_nms.hpp"

#include <algorithm>

#include "base/box_index.hpp"
#include "base/geometry.hpp"
#include "detect/grid_constants.hpp"

namespace partloop {
namespace {

// A box that holds a stronger one loses more, since it is often drawn around a group.
float share_left(const Box& stronger, const Box& weaker) {
  const float cover = intersection(stronger, weaker) / stronger.area();
  return std::max(kLeastShare, 1 - iou(stronger, weaker) - kCoverWeight * cover * cover);
}

void sort_best_first(std::vector<Detection>& detections) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
}

}  // namespace

std::vector<Detection> matrix_nms(std::vector<Detection> candidates) {
  sort_best_first(candidates);
  std::vector<Detection> kept;
  BoxIndex boxes;
  std::vector<float> least_shares;
  for (Detection& detection : candidates) {
    float least = 1, share = 1;
    const bool is_duplicate = boxes.any_overlapping(detection.box, 0, [&](int stronger) {
      const float left = share_left(boxes[stronger], detection.box);
      least = std::min(least, left);
      // A box that is itself mostly suppressed takes less from the others.
      share = std::min(share, left / least_shares[stronger]);
      return iou(boxes[stronger], detection.box) > kDuplicateIou;
    });
    if (is_duplicate) continue;
    boxes.add(detection.box);
    least_shares.push_back(least);
    detection.score -= (1 - share) * std::max(detection.score - kDecayFloor, 0.f);
    kept.push_back(std::move(detection));
  }
  sort_best_first(kept);
  return kept;
}

}  // namespace partloop
