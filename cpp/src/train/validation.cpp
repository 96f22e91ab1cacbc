#include "train/validation.hpp"

#include <algorithm>
#include <cmath>

#include "detect/suppress.hpp"
#include "evaluate/matching.hpp"
#include "train/edge_training.hpp"

namespace partloop {
namespace {

constexpr std::size_t kCurvePoints = 256;

// Labels count by their weights, and wrong detections by that of their photo's background.
struct Ranking {
  std::vector<ScoredBox> boxes;  // Best first.
  double objects = 0;

  double ap() const { return average_precision(boxes, objects); }
};

Ranking rank(const Job& job, const HeldOut& held_out, const std::vector<int>& photos, double min_iou = 0.5) {
  Ranking ranking;
  for (int index : photos) {
    const JobPhoto& photo = job.photos[index];
    std::vector<TrueBox> truth;
    for (const LabelledBox& label : photo.boxes) {
      truth.push_back({label.box, label.ignore ? TruthKind::kIgnoredRegion : TruthKind::kObject});
      if (!label.ignore) ranking.objects += label.weight;
    }
    std::vector<Box> found;
    for (const Detection& detection : held_out[index]) found.push_back(detection.box);
    const std::vector<int> matches = Matcher(std::move(truth)).match(found, min_iou);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const LabelledBox* label = matches[i] == Matcher::kUnmatched ? nullptr : &photo.boxes[matches[i]];
      const float weight = !label ? photo.background : label->ignore ? 0 : label->weight;
      if (weight > 0) ranking.boxes.push_back({held_out[index][i].score, weight, label != nullptr});
    }
  }
  sort_by_score(ranking.boxes);
  return ranking;
}

double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

// Scores are blurred, so that the threshold settles in the middle of a gap and not against one example.
double blurred_f(const Ranking& ranking, double threshold, double blur) {
  double right = 0, wrong = 0;
  for (const ScoredBox& box : ranking.boxes)
    (box.right ? right : wrong) += box.weight * sigmoid((box.score - threshold) / blur);
  return 2 * right / (right + wrong + ranking.objects);
}

// Points are evenly spaced in the logarithm of the rank, since thresholds lie near the top of a long list.
std::vector<Validation::Point> precision_curve(const Ranking& ranking, const Category& category) {
  std::vector<Validation::Point> curve;
  const double growth = std::pow(ranking.boxes.size(), 1.0 / kCurvePoints);
  double right = 0, expected = 0, all = 0, count = 0, next = 1;
  for (const ScoredBox& box : ranking.boxes) {
    all += box.weight;
    right += box.weight * box.right;
    expected += box.weight * probability(category, box.score);
    if (++count < next) continue;
    next = count * growth;
    const auto share = [](double value) { return static_cast<float>(std::min(value, 1.0)); };
    curve.push_back({box.score, share(right / all), share(right / ranking.objects), share(expected / all)});
  }
  return curve;
}

// Platt scaling, by Newton's method. A weak prior keeps it sensible when right and wrong separate cleanly.
void fit_probability(const Ranking& ranking, Category& category) {
  constexpr double kPriorSlope = 4, kSlopePull = 0.1, kOffsetPull = 0.1;
  double slope = kPriorSlope, at_threshold = 0;
  for (int step = 0; step < 50; ++step) {
    double gs = kSlopePull * (slope - kPriorSlope), go = kOffsetPull * at_threshold, hss = kSlopePull,
           hso = 0, hoo = kOffsetPull;
    for (const ScoredBox& verdict : ranking.boxes) {
      const double x = verdict.score - category.threshold, p = sigmoid(slope * x + at_threshold);
      const double error = verdict.weight * (p - verdict.right), curve = verdict.weight * p * (1 - p);
      gs += error * x, go += error, hss += curve * x * x, hso += curve * x, hoo += curve;
    }
    const double determinant = hss * hoo - hso * hso;
    const double ds = (hoo * gs - hso * go) / determinant, dn = (hss * go - hso * gs) / determinant;
    const double damping = std::max(1.0, std::hypot(ds, dn));
    slope = std::max(0.5, slope - ds / damping);
    at_threshold -= dn / damping;
  }
  category.slope = static_cast<float>(slope);
  category.offset = static_cast<float>(at_threshold - slope * category.threshold);
}

}  // namespace

HeldOut detect_held_out(const Job& job, const std::vector<Category>& folds, const std::vector<int>& photos) {
  std::vector<std::unique_ptr<Scanner>> scanners;
  for (const Category& category : folds) scanners.push_back(make_scanner(job.encoding.features, category));
  HeldOut held_out(job.photos.size());
  job.each(photos, [&](int index) {
    const JobPhoto& photo = job.photos[index];
    Query query;
    query.top = 3 + photo.objects;
    query.effort = Effort::kRough;
    query.smallest = job.smallest;
    query.head = head_without(photo);
    job.search(*scanners[photo.fold], photo,
               [&](const Search& search) { held_out[index] = find(search, query); });
  });
  return held_out;
}

double average_precision(const Job& job, const HeldOut& held_out, const std::vector<int>& photos) {
  return rank(job, held_out, photos).ap();
}

void calibrate(const Job& job, const HeldOut& held_out, const std::vector<int>& photos, Category& category) {
  const Ranking ranking = rank(job, held_out, photos);
  // The fewer the objects, the less their exact scores mean.
  const double blur = 0.25f / std::sqrt(ranking.objects + 10);
  double best = 0;
  for (double threshold = 1; threshold >= -1.05f; threshold -= 0.01) {
    const double f = blurred_f(ranking, threshold, blur);
    if (f > best + 1e-4) best = f, category.threshold = static_cast<float>(threshold);
  }
  fit_probability(ranking, category);

  Validation& validation = category.validation = {};
  validation.photos = static_cast<int>(photos.size());
  validation.boxes = job.objects;
  double total = 0;
  for (double min_iou : kCocoIous) {
    const double ap = rank(job, held_out, photos, min_iou).ap();
    total += ap;
    if (min_iou == 0.5) validation.ap50 = static_cast<float>(ap);
    if (min_iou == 0.75) validation.ap75 = static_cast<float>(ap);
  }
  validation.ap = static_cast<float>(total / kCocoIous.size());
  validation.curve = precision_curve(ranking, category);
}

}  // namespace partloop
