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
  double objects = 0, photos_with_objects = 0;

  double ap() const { return average_precision(boxes, objects); }
};

Ranking rank(const Job& job, const HeldOut& held_out, const std::vector<int>& photos, double min_iou = 0.5) {
  Ranking ranking;
  for (int index : photos) {
    const JobPhoto& photo = job.photos[index];
    ranking.photos_with_objects += photo.objects > 0;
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

// Scores in units that do not depend on the detector: 0 for a typical wrong box, 1 for a typical right one.
struct ScoreScale {
  double origin = 0, unit = 0;

  // The unit stays 0 if the ranking has no right box, or if all its scores are equal.
  explicit ScoreScale(const Ranking& ranking) {
    std::vector<float> wrong;
    double right = 0, right_total = 0, total = 0, squares = 0;
    for (const ScoredBox& box : ranking.boxes) {
      if (box.right) right += box.weight, right_total += box.weight * box.score;
      if (!box.right) wrong.push_back(box.score);
      total += box.score;
    }
    if (right == 0) return;
    const double count = ranking.boxes.size(), mean = total / count;
    for (const ScoredBox& box : ranking.boxes) squares += (box.score - mean) * (box.score - mean);
    const double spread = std::sqrt(squares / count);
    origin = wrong.empty() ? mean - 4 * spread : wrong[wrong.size() / 2];
    unit = std::max(right_total / right - origin, spread);
  }
};

// The final model has seen more objects than the folds' models, and scores further above the background.
double final_over_held_out(const Ranking& ranking) {
  constexpr double kGain = 1.4, kFewest = 3;
  // Objects in one photo are alike, so they count for less.
  return 1 + kGain / std::max(kFewest, std::sqrt(ranking.objects * ranking.photos_with_objects));
}

// Platt scaling, by Newton's method on scaled scores. Returns the slope and the offset.
std::pair<double, double> fit_logistic(const Ranking& ranking, const ScoreScale& scale) {
  constexpr double kPriorSlope = 7, kSlopePull = 0.2, kOffsetPull = 1e-3, kLeastSlope = 1;
  // Few photos show few look-alikes, so some are assumed: wrong boxes that score about as the right ones do.
  constexpr int kLookAlikes = 8;
  constexpr float kLookAlikesWeight = 1.5f, kLowest = 0.6f, kHighest = 1.3f;
  std::vector<ScoredBox> boxes = ranking.boxes;
  for (ScoredBox& box : boxes) box.score = static_cast<float>((box.score - scale.origin) / scale.unit);
  for (int i = 0; i < kLookAlikes; ++i)
    boxes.push_back(
        {kLowest + (kHighest - kLowest) * i / (kLookAlikes - 1), kLookAlikesWeight / kLookAlikes});

  double slope = kPriorSlope, offset = -kPriorSlope;
  for (int step = 0; step < 50; ++step) {
    double gs = kSlopePull * (slope - kPriorSlope), go = kOffsetPull * (offset + kPriorSlope);
    double hss = kSlopePull, hso = 0, hoo = kOffsetPull;
    for (const ScoredBox& box : boxes) {
      const double x = box.score, p = sigmoid(slope * x + offset);
      const double error = box.weight * (p - box.right), curve = box.weight * p * (1 - p);
      gs += error * x, go += error, hss += curve * x * x, hso += curve * x, hoo += curve;
    }
    const double determinant = hss * hoo - hso * hso;
    const double ds = (hoo * gs - hso * go) / determinant, dn = (hss * go - hso * gs) / determinant;
    const double damping = std::max(1.0, std::hypot(ds, dn));
    // At the least slope, only the offset is left to fit.
    const bool bounded = slope - ds / damping < kLeastSlope;
    slope = bounded ? kLeastSlope : slope - ds / damping;
    offset -= bounded ? std::clamp(go / hoo, -1.0, 1.0) : dn / damping;
  }
  return {slope, offset};
}

// The best F that the probabilities promise. Unlike the held-out F, it does not hang on single boxes.
double best_expected_f(const Ranking& ranking, const Category& category) {
  double right = 0, all = 0, best = 0;
  for (const ScoredBox& box : ranking.boxes) {
    all += box.weight;
    right += box.weight * probability(category, box.score);
    best = std::max(best, 2 * right / (all + ranking.objects));
  }
  return best;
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

Validation summary(const Job& job, const HeldOut& held_out, const std::vector<int>& photos) {
  Validation validation;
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
  return validation;
}

}  // namespace

HeldOut detect_held_out(const Job& job, const std::vector<Category>& folds, const std::vector<int>& photos) {
  std::vector<std::unique_ptr<Scanner>> scanners;
  for (const Category& category : folds) scanners.push_back(make_scanner(job.encoding.features, category));
  HeldOut held_out(job.photos.size());
  job.each(photos, [&](int index) {
    const JobPhoto& photo = job.photos[index];
    Query query;
    query.top = 3 + photo.objects + photo.objects / 2;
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

void calibrate(const Job& job, HeldOut& held_out, const std::vector<int>& photos, Category& category) {
  category.validation = summary(job, held_out, photos);
  Ranking ranking = rank(job, held_out, photos);
  ScoreScale scale(ranking);
  if (!(scale.unit > 0)) {
    constexpr float kUsualSlope = 4;
    category.slope = kUsualSlope;
    category.offset = -kUsualSlope * category.threshold;
    return;
  }
  const double gain = final_over_held_out(ranking);
  const auto stretch = [&](float& score) {
    score = static_cast<float>(scale.origin + gain * (score - scale.origin));
  };
  for (int index : photos) {
    for (Detection& detection : held_out[index]) stretch(detection.score);
  }
  for (ScoredBox& box : ranking.boxes) stretch(box.score);
  scale.unit *= gain;

  const auto [slope, offset] = fit_logistic(ranking, scale);
  category.slope = static_cast<float>(slope / scale.unit);
  category.offset = static_cast<float>(offset - category.slope * scale.origin);
  // One more box raises F if its probability is above half of F. New photos' objects score a little lower
  // than the labelled ones, which tend to be clear cases.
  constexpr double kShareOfF = 0.4;
  category.threshold = score_at(category, std::max(kShareOfF * best_expected_f(ranking, category), 0.05));
  category.validation.curve = precision_curve(ranking, category);
}

}  // namespace partloop
