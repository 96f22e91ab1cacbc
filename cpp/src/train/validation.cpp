#include "train/validation.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

struct Verdict {
  float score, weight;
  bool right;
  bool best_in_photo, photo_has_object;
};

struct Tally {
  std::vector<Verdict> verdicts;  // Best first.
  double objects = 0, photos_with_objects = 0;
};

Tally judge(const Job& job, const HeldOut& held_out, const std::vector<int>& photos) {
  Tally tally;
  for (int index : photos) {
    const JobPhoto& photo = job.photos[index];
    float surest = 0;
    for (const LabelledBox& label : photo.boxes) {
      if (!label.ignore) tally.objects += label.weight, surest = std::max(surest, label.weight);
    }
    tally.photos_with_objects += surest;
    const Query unlabelled = background_query(photo, 1);
    std::vector<bool> taken(photo.boxes.size());
    for (const Detection& detection : held_out[index]) {
      Verdict verdict{detection.score, unlabelled.admits(detection.box) ? photo.background : 0, false,
                      &detection == &held_out[index][0], photo.objects > 0};
      for (std::size_t b = 0; b < photo.boxes.size() && !verdict.right; ++b) {
        if (taken[b] || photo.boxes[b].ignore || iou(detection.box, photo.boxes[b].box) < 0.5f) continue;
        taken[b] = verdict.right = true;
        verdict.weight = photo.boxes[b].weight;
      }
      if (verdict.weight > 0) tally.verdicts.push_back(verdict);
    }
  }
  std::stable_sort(tally.verdicts.begin(), tally.verdicts.end(),
                   [](const Verdict& a, const Verdict& b) { return a.score > b.score; });
  return tally;
}

double sigmoid(double value) { return 1 / (1 + std::exp(-value)); }

// A blend of F over objects and F over photos (one verdict each, as the paper scores). Scores are blurred,
// so that the threshold settles in the middle of a gap and not against one example.
double blurred_f(const Tally& tally, double threshold, double blur) {
  double right = 0, wrong = 0, right_photos = 0, wrong_photos = 0, answered = 0;
  for (const Verdict& verdict : tally.verdicts) {
    const double shown = verdict.weight * sigmoid((verdict.score - threshold) / blur);
    (verdict.right ? right : wrong) += shown;
    if (!verdict.best_in_photo) continue;
    (verdict.right ? right_photos : wrong_photos) += shown;
    if (verdict.photo_has_object) answered += shown;
  }
  const double missed_photos = std::max(0.0, tally.photos_with_objects - answered);
  return 0.35f * right / (right + wrong + tally.objects) +
         right_photos / (2 * right_photos + wrong_photos + missed_photos + 1e-9);
}

// Platt scaling, by Newton's method. A weak prior keeps it sensible when right and wrong separate cleanly.
void fit_probability(const Tally& tally, Category& category) {
  constexpr double kPriorSlope = 4, kSlopePull = 0.1, kOffsetPull = 0.1;
  double slope = kPriorSlope, at_threshold = 0;
  for (int step = 0; step < 50; ++step) {
    double gs = kSlopePull * (slope - kPriorSlope), go = kOffsetPull * at_threshold, hss = kSlopePull,
           hso = 0, hoo = kOffsetPull;
    for (const Verdict& verdict : tally.verdicts) {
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
    job.search(*scanners[photo.fold], photo,
               [&](const Search& search) { held_out[index] = find(search, query); });
  });
  return held_out;
}

double average_precision(const Job& job, const HeldOut& held_out, const std::vector<int>& photos) {
  const Tally tally = judge(job, held_out, photos);
  double right = 0, all = 0, total = 0;
  for (const Verdict& verdict : tally.verdicts) {
    all += verdict.weight;
    if (verdict.right) total += verdict.weight * (right += verdict.weight) / all;
  }
  return total / tally.objects;
}

void calibrate(const Job& job, const HeldOut& held_out, const std::vector<int>& photos, Category& category) {
  const Tally tally = judge(job, held_out, photos);
  // The fewer the objects, the less their exact scores mean.
  const double blur = 0.25f / std::sqrt(tally.objects + 10);
  double best = 0;
  for (double threshold = 1; threshold >= -1.05f; threshold -= 0.01) {
    const double f = blurred_f(tally, threshold, blur);
    if (f > best + 1e-4) best = f, category.threshold = static_cast<float>(threshold);
  }
  fit_probability(tally, category);
}

}  // namespace partloop
