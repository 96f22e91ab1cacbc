// Rescoring detections by what else was detected: the factored field of context.hpp, in which a detection is
// either its own category or background.
#pragma once

#include <cstdint>
#include <vector>

#include "partloop/photo.hpp"

namespace partloop::context {

/// A photo's regions are each category's best few detections, as far as their log odds reach the floor.
constexpr int kRegionsPerCategory = 3, kRescoringIterations = 2;
constexpr float kLogOddsFloor = -4;

/// The weights of g for `count` consecutive categories of a model. Background is the last class.
struct Rescoring {
  std::int32_t first = 0, count = 0, width = 0;
  std::vector<float> own, other, geometry, output;
};

struct Prediction {
  int category = 0;  ///< From 0 to `count` - 1.
  float log_odds = 0;
  Box box;  ///< As shares of the photo's width and height.
};

/// Throws Error unless the weights are finite and fit `count` and `width`.
void validate(const Rescoring& rescoring);

struct Evidence {
  std::vector<int> predictions;  ///< The indices of those that are regions, best first.
  std::vector<float> boxes, unary;
};

Evidence choose_evidence(const std::vector<Prediction>& predictions, int categories);

/// What to add to each prediction's log odds. One that is not a region falls with its category's weakest
/// region and never rises, so no result depends on how many weak detections were asked for.
std::vector<float> shifts(const Rescoring& rescoring, const std::vector<Prediction>& predictions);

}  // namespace partloop::context
