#include "train/schedule.hpp"

#include "base/parallel.hpp"
#include "train/regression.hpp"

namespace partloop {
namespace {

// Only one pass mines every photo. The others take all those with objects and this many without.
constexpr std::size_t kSomeBackgrounds = 100;
constexpr std::size_t kBatch = 64;
// For the progress bar: the cost of a photo with parts, in units of one without.
constexpr double kPartsCost = 3;

// The category and its cross-validation models, each with its box regression if there is no edge head.
struct Fitted {
  Category category;
  std::vector<Category> folds;

  Fitted(const Job& job, LatentSvm& svm) : folds(job.folds > 1 ? job.folds : 0) {
    svm.solve_finely();
    category = svm.category();
    category.memory = svm.memory();
    std::optional<BoxRegression> regression;
    if (!category.grid.neck) regression.emplace(job, category);
    parallel_for(static_cast<int>(folds.size()) + 1, job.threads, [&](int fold) {
      const bool is_fold = fold < static_cast<int>(folds.size());
      if (is_fold) folds[fold] = svm.without_fold(fold);
      if (regression) regression->fit(is_fold ? folds[fold] : category, is_fold ? fold : -1);
    });
  }
};

Outcome validated(const Job& job, Fitted fitted) {
  if (fitted.folds.empty()) return {std::move(fitted.category), HeldOut(job.photos.size())};
  return {std::move(fitted.category), detect_held_out(job, fitted.folds, job.measured())};
}

// With few photos, each pass is quick and adds few negatives.
bool has_few_photos(const Job& job) { return job.photos.size() < kSomeBackgrounds; }

std::vector<int> hard_images(const Job& job, const LatentSvm& svm) {
  return job.select(kSomeBackgrounds,
                    [&](int photo) { return job.photos[photo].objects > 0 || svm.has_support(photo); });
}

void train_parts(const Job& job, LatentSvm& svm, const std::vector<int>& first_pass) {
  job.cost = kPartsCost;
  svm.add_parts();
  svm.pass(first_pass, false, kBatch);
  for (int pass = 1; pass < job.encoding.recipe.part_passes + has_few_photos(job); ++pass) {
    // Larger batches: the weights have nearly converged, and the solver is serial.
    svm.pass(hard_images(job, svm), true, 4 * kBatch);
  }
}

// Keeps parts only if they raise the held-out AP by more than chance would.
Outcome try_parts(const Job& job, LatentSvm& svm) {
  Outcome plain = validated(job, Fitted(job, svm));
  if (job.encoding.recipe.parts == 0) return plain;
  const auto trial = hard_images(job, svm);
  const double to_beat = average_precision(job, plain.held_out, trial) + 0.01 + 1.5 / job.objects;
  if (job.folds < 2 || to_beat >= 1) return plain;
  train_parts(job, svm, trial);
  Fitted with_parts(job, svm);
  const bool better = average_precision(job, detect_held_out(job, with_parts.folds, trial), trial) > to_beat;
  return better ? validated(job, std::move(with_parts)) : plain;
}

}  // namespace

Outcome train_cold(const Job& job, Category planned, std::size_t example_bytes) {
  const Recipe& recipe = job.encoding.recipe;
  const auto all = job.select(kEveryPhoto), some = job.select(kSomeBackgrounds);
  const bool optional_parts = recipe.parts_must_prove_useful;
  const int root_passes = recipe.root_passes + 2 * has_few_photos(job);
  job.expect((root_passes + 1 + (recipe.parts > 0 ? 2 * kPartsCost : -2)) * some.size() +
             2 * (optional_parts ? 1 : kPartsCost) * all.size());

  LatentSvm svm(job, std::move(planned), example_bytes);
  svm.start_from_warped_boxes();
  svm.pass({some.begin(), some.begin() + std::min(some.size(), kBatch * 7 / 8)}, false, kBatch / 8);
  if (!optional_parts) {
    for (int pass = 0; pass < root_passes; ++pass) svm.pass(some, true, kBatch);
    train_parts(job, svm, all);
    return validated(job, Fitted(job, svm));
  }
  for (int pass = 0; pass < root_passes; ++pass)
    svm.pass(pass == 0 ? all : hard_images(job, svm), true, kBatch);
  return try_parts(job, svm);
}

Outcome train_warm(const Job& job, const Category& earlier, std::size_t example_bytes) {
  job.expect(2.0 * job.photos.size());
  LatentSvm svm(job, earlier, example_bytes);
  const auto seen = svm.start_from_memory();
  svm.pass(job.select(kEveryPhoto, [&](int photo) { return !seen[photo]; }), false, kBatch);
  return validated(job, Fitted(job, svm));
}

}  // namespace partloop
