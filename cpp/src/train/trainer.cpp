#include "partloop/trainer.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "train/plan.hpp"
#include "train/projection.hpp"
#include "train/regression.hpp"
#include "train/validation.hpp"

namespace partloop {
namespace {

// Half of the memory is for the photos being worked on; features and examples share the rest, up to these.
constexpr std::size_t kMostFeatureBytes = std::size_t{1} << 30, kMostExampleBytes = std::size_t{384} << 20;

// Past this growth in boxes since the structure was planned, it is planned again.
constexpr double kMostWarmGrowth = 1.3;
// The cost of a photo with parts, in units of one without.
constexpr double kPartsCost = 3;
constexpr std::size_t kEveryPhoto = -1;

std::vector<TrainingPhoto> checked(std::vector<TrainingPhoto> photos) {
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  for (TrainingPhoto& photo : photos) {
    if (photo.width < 1 || photo.height < 1 ||
        static_cast<std::int64_t>(photo.width) * photo.height > kMaxPixels) {
      throw Error("a training photo's size is out of range");
    }
    if (!is_share(photo.background)) throw Error("a background weight is not between 0 and 1");
    for (LabelledBox& label : photo.boxes) {
      if (!is_share(label.weight)) throw Error("a box's weight is not between 0 and 1");
      if (!std::isfinite(label.box.area())) throw Error("a training box is not finite");
      label.box = clip(label.box, photo.width, photo.height);
      label.ignore |= label.weight == 0 || !has_area(label.box);
    }
  }
  return photos;
}

bool can_start_from(const Encoding& encoding, const Category* old, const Category& planned,
                    const std::vector<TrainingPhoto>& photos, int boxes) {
  if (!old || old->grid.patches != planned.grid.patches || old->components.size() % encoding.sides() != 0)
    return false;
  const int before = old->memory.boxes_at_cold_start;
  if (boxes > kMostWarmGrowth * before || before > kMostWarmGrowth * boxes) return false;
  int newly_unfit = 0;
  for (const TrainingPhoto& photo : photos) {
    for (const LabelledBox& label : photo.boxes) {
      newly_unfit += !label.ignore && fits(encoding.features, planned, label.box, photo) &&
                     !fits(encoding.features, *old, label.box, photo);
    }
  }
  return newly_unfit <= boxes / 30;
}

// The category and its cross-validation twins, each with its box regression.
struct Fitted {
  Category category;
  std::vector<Category> folds;

  Fitted(const Job& job, LatentSvm& svm) : folds(job.folds > 1 ? job.folds : 0) {
    svm.polish();
    category = svm.category();
    category.memory = svm.memory();
    const BoxRegression regression(job, category);
    parallel_for(static_cast<int>(folds.size()) + 1, job.threads, [&](int fold) {
      if (fold == static_cast<int>(folds.size())) return regression.fit(category, -1);
      folds[fold] = svm.without_fold(fold);
      regression.fit(folds[fold], fold);
    });
  }
};

struct Outcome {
  Category category;
  HeldOut held_out;
};

Outcome validated(const Job& job, Fitted fitted) {
  if (fitted.folds.empty()) return {std::move(fitted.category), HeldOut(job.photos.size())};
  return {std::move(fitted.category), detect_held_out(job, fitted.folds, job.select(kEveryPhoto))};
}

Outcome train_cold(const Job& job, Category planned, std::size_t example_bytes) {
  const Recipe& recipe = job.encoding.recipe;
  const auto all = job.select(kEveryPhoto), some = job.select(TUNE(SOME, 100));
  job.expect((recipe.root_passes + 1.0) * some.size() +
             (recipe.parts_must_prove_useful
                  ? 2.0 * all.size() + 3 * kPartsCost * some.size()
                  : kPartsCost * (2.0 * all.size() + recipe.part_passes * some.size())));
  if (job.encoding.features == Features::kDeep)
    planned.grid.projection = learn_projection(job, planned.components[0].root.channels);
  LatentSvm svm(job, std::move(planned), example_bytes);
  svm.start_from_warped_boxes();
  svm.pass({some.begin(), some.begin() + std::min<std::size_t>(some.size(), TUNE(FIRST, 56))}, false, 8);
  const auto troublesome = [&] {
    return job.select(TUNE(SOME, 100),
                      [&](int photo) { return job.photos[photo].objects > 0 || svm.has_support(photo); });
  };
  // With few photos, each pass is quick and adds few negatives.
  const int extra = some.size() < 100 ? 2 : 0;
  const auto add_parts = [&](const std::vector<int>& first) {
    job.cost = kPartsCost;
    svm.add_parts();
    for (int pass = 0; pass < recipe.part_passes + extra / 2; ++pass)
      svm.pass(pass == 0 ? first : troublesome(), pass > 0, 64);
  };
  if (!recipe.parts_must_prove_useful) {
    for (int pass = 0; pass < recipe.root_passes + extra; ++pass) svm.pass(some, true, 64);
    if (recipe.parts > 0) add_parts(all);
    return validated(job, Fitted(job, svm));
  }

  for (int pass = 0; pass < recipe.root_passes + extra; ++pass)
    svm.pass(pass == 0 ? all : troublesome(), true, 64);
  Outcome plain = validated(job, Fitted(job, svm));
  if (job.folds < 2 || recipe.parts == 0) return plain;
  const auto trial = troublesome();
  const double to_beat =
      average_precision(job, plain.held_out, trial) + TUNE(GAIN, 0.01f) + 1.5 / job.objects;
  if (to_beat >= 1) return plain;
  add_parts(trial);
  Fitted with_parts(job, svm);
  const double ap = average_precision(job, detect_held_out(job, with_parts.folds, trial), trial);
  if (TUNE(LOG, 0)) fprintf(stderr, "parts %.3f vs %.3f\n", ap, to_beat);
  return ap > to_beat ? validated(job, std::move(with_parts)) : plain;
}

Outcome train_warm(const Job& job, const Category& old, std::size_t example_bytes) {
  job.expect(2.0 * job.photos.size());
  LatentSvm svm(job, old, example_bytes);
  const auto seen = svm.start_from_memory();
  const auto fresh = job.select(kEveryPhoto, [&](int photo) { return !seen[photo]; });
  svm.pass(fresh, false, 64);
  svm.pass(job.select(kEveryPhoto, [&](int photo) { return !seen[photo] && svm.has_support(photo); }), true,
           256);
  return validated(job, Fitted(job, svm));
}

}  // namespace

Trainer::Trainer(Features features, std::size_t memory_bytes)
    : features_(features),
      memory_bytes_(memory_bytes),
      store_(std::make_shared<SceneStore>(std::min(kMostFeatureBytes, memory_bytes / 4))) {}

TrainResult Trainer::train(const std::string& name, const std::vector<TrainingPhoto>& given,
                           const PhotoLoader& load, const TrainOptions& options) {
  if (options.threads < 1) throw Error("threads must be 1 or more");
  if (features_ == Features::kDeep && options.patches < 1)
    throw Error("deep features need the grids' resolution");
  if (options.warm_start) validate(Model{features_, "", "", {*options.warm_start}});
  const auto photos = checked(given);
  int boxes = 0;
  for (const TrainingPhoto& photo : photos) {
    for (const LabelledBox& label : photo.boxes) boxes += !label.ignore;
  }
  if (boxes < kFewestBoxes) {
    throw TooFewBoxes("it has " + std::to_string(boxes) + " boxes, and " + std::to_string(kFewestBoxes) +
                      " are needed");
  }
  if (std::none_of(photos.begin(), photos.end(),
                   [](const TrainingPhoto& photo) { return photo.background > 0; })) {
    throw TooFewBoxes("no photo was checked for it in full, so there is no background to learn from");
  }

  const Encoding encoding(features_);
  Category planned = plan_category(encoding, photos, options.patches);
  planned.name = name;
  TrainResult result;
  result.warm_started = can_start_from(encoding, options.warm_start, planned, photos, boxes);
  const Job job(encoding, result.warm_started ? *options.warm_start : planned, photos, load, options, *store_,
                memory_bytes_ / 2);
  const std::size_t example_bytes = std::min(kMostExampleBytes, memory_bytes_ / 4);
  Outcome outcome = result.warm_started ? train_warm(job, *options.warm_start, example_bytes)
                                        : train_cold(job, planned, example_bytes);

  Category& category = result.category = std::move(outcome.category);
  category.name = name;
  category.memory.boxes_at_cold_start =
      result.warm_started ? options.warm_start->memory.boxes_at_cold_start : boxes;
  // HOG does not depend on scale, so it can find objects smaller than any that it saw.
  category.smallest = features_ == Features::kHog ? std::min(job.smallest, TUNE(CAP, 0.125f)) : job.smallest;
  category.threshold = -0.2f;
  calibrate(job, outcome.held_out, job.select(kEveryPhoto), category);
  result.validated = job.folds > 1;
  result.left_out = job.left_out;
  result.held_out.resize(photos.size());
  for (std::size_t i = 0; i < job.photos.size(); ++i) {
    const JobPhoto& photo = job.photos[i];
    for (Detection& detection : outcome.held_out[i]) {
      detection.box = stretch(detection.box, 1.f * photo.original_width / photo.width,
                              1.f * photo.original_height / photo.height);
      detection.probability = probability(category, detection.score);
      detection.parts.clear();
    }
    result.held_out[photo.index] = std::move(outcome.held_out[i]);
  }
  return result;
}

}  // namespace partloop
