// Matching detections with true boxes, and average precision, both as COCO defines them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "partloop/photo.hpp"

namespace partloop {

/// The IoU thresholds over which COCO's AP is a mean.
constexpr std::array<double, 10> kCocoIous{0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95};

enum class TruthKind : std::int8_t {
  kObject,
  kUncountedObject,  ///< Takes one detection that matches no counted object. For AP by size.
  kIgnoredRegion,    ///< Takes any number, by the share of each detection that lies inside it.
};

struct TrueBox {
  Box box;
  TruthKind kind = TruthKind::kObject;
};

/// One photo's true boxes of one category. A detection is compared only with those near it.
class Matcher {
 public:
  static constexpr int kUnmatched = -1;

  explicit Matcher(std::vector<TrueBox> truth);

  /// For each of `found`, which come best first, the index of the true box that it takes, or kUnmatched.
  /// `min_iou` must be 0.5 or more.
  std::vector<int> match(const std::vector<Box>& found, double min_iou) const;

 private:
  struct Axis {
    double origin = 0, step = 1;
    int cells = 1;
    int cell(double position) const;
  };
  Axis divide(float Box::* low, float Box::* high) const;

  std::vector<TrueBox> truth_;
  Axis across_, down_;
  std::vector<std::vector<int>> cells_;  ///< The true boxes that touch each cell of a grid.
};

struct ScoredBox {
  float score = 0, weight = 1;
  bool right = false;
};

/// Sorts the best first. Equal scores keep their order.
void sort_by_score(std::vector<ScoredBox>& boxes);

/// The best precision at a recall of at least 0, 0.01, ... 1. `ranked` is sorted by score.
std::array<double, 101> interpolated_precisions(const std::vector<ScoredBox>& ranked, double objects);

/// The mean of `interpolated_precisions`.
double average_precision(const std::vector<ScoredBox>& ranked, double objects);

}  // namespace partloop
