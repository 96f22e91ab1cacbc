#include "detect/rescore.hpp"

#include <algorithm>
#include <limits>

namespace partloop {

void widen_for_rescoring(const Model& model, int category, Query& query) {
  for (const context::Rescoring& rescoring : model.rescorings) {
    if (category < rescoring.first || category >= rescoring.first + rescoring.count) continue;
    const Category& own = model.categories[category];
    query.threshold = std::min(query.threshold, (context::kLogOddsFloor - own.offset) / own.slope);
    if (query.top > 0)
      query.top += std::min(context::kRegionsPerCategory, std::numeric_limits<int>::max() - query.top);
  }
}

void rescore(const Model& model, const context::Rescoring& rescoring, int width, int height,
             std::vector<std::vector<Detection>>& found) {
  std::vector<context::Prediction> predictions;
  std::vector<Detection*> detections;
  for (int index = 0; index < rescoring.count; ++index) {
    const Category& category = model.categories[rescoring.first + index];
    for (Detection& detection : found[rescoring.first + index]) {
      const Box& box = detection.box;
      predictions.push_back({index,
                             category.slope * detection.score + category.offset,
                             {box.x1 / width, box.y1 / height, box.x2 / width, box.y2 / height}});
      detections.push_back(&detection);
    }
  }
  const std::vector<float> shifts = context::shifts(rescoring, predictions);
  for (std::size_t index = 0; index < shifts.size(); ++index) {
    Detection& detection = *detections[index];
    const Category& category = model.categories[detection.category];
    detection.score += shifts[index] / category.slope;
    detection.probability = probability(category, detection.score);
  }
}

}  // namespace partloop
