#include "partloop/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <thread>
#include <unordered_set>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/edge_head.hpp"
#include "train/edge_training.hpp"
#include "train/plan.hpp"
#include "train/reductions.hpp"
#include "train/schedule.hpp"

namespace partloop {
namespace {

// Half of the memory is for the photos being worked on; features and examples share the rest, up to these.
constexpr std::size_t kMostFeatureBytes = std::size_t{1} << 30, kMostExampleBytes = std::size_t{256} << 20;

// Past this growth in boxes since the structure was planned, it is planned again.
constexpr double kMostWarmGrowth = 1.3;

std::vector<TrainingPhoto> checked(std::vector<TrainingPhoto> photos, Features features,
                                   const TrainOptions& options) {
  if (options.threads < 1) throw Error("threads must be 1 or more");
  if (features != Features::kHog && options.patches < 1)
    throw Error("a backbone's features need the grids' resolution");
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  for (TrainingPhoto& photo : photos) {
    if (photo.width < 1 || photo.height < 1 ||
        static_cast<std::int64_t>(photo.width) * photo.height > kMaxPixels) {
      throw Error("a training photo's size is out of range");
    }
    if (photo.patches < 1) photo.patches = options.patches;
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

// Filters mean the same with another neck only if it reduces the maps alike.
bool same_reductions(const Neck* a, const Neck* b) {
  const auto same = [](const Reduction& one, const Reduction& other) {
    return one.projection.weights == other.projection.weights;
  };
  if (!a || !b) return a == b;
  return a->patches == b->patches && std::equal(a->reductions.begin(), a->reductions.end(),
                                                b->reductions.begin(), b->reductions.end(), same);
}

// The neck's record of the photos, for a later warm start.
void remember(const std::vector<TrainingPhoto>& photos, Neck& neck) {
  for (const TrainingPhoto& photo : photos) {
    if (photo.original || count_objects(photo) == 0) continue;
    neck.boxes += count_objects(photo);
    neck.photos.push_back(digest_of(photo));
  }
}

// Whether the labels are much as they were when the neck was trained.
bool can_keep(const Neck& neck, const std::vector<TrainingPhoto>& photos, int patches) {
  const std::unordered_set<std::uint64_t> known(neck.photos.begin(), neck.photos.end());
  int boxes = 0, unchanged = 0;
  for (const TrainingPhoto& photo : photos) {
    if (photo.original) continue;
    boxes += count_objects(photo);
    if (known.count(digest_of(photo))) unchanged += count_objects(photo);
  }
  return neck.patches == patches && boxes <= kMostWarmGrowth * neck.boxes && 2 * unchanged >= boxes;
}

// The neck for a category that is given none.
std::shared_ptr<const Neck> own_neck(Trainer& trainer, const std::vector<TrainingPhoto>& photos,
                                     const PhotoLoader& load, TrainOptions options) {
  if (options.warm_start) options.neck = options.warm_start->grid.neck;
  options.progress = nullptr;
  options.neck = trainer.compute_features(photos, load, options);
  return trainer.fit_edges(photos, load, options);
}

bool can_start_from(const Encoding& encoding, const Category* old, const Category& planned,
                    const std::vector<TrainingPhoto>& photos, int boxes) {
  if (!old || !same_reductions(old->grid.neck.get(), planned.grid.neck.get()) ||
      old->components.size() % encoding.sides() != 0)
    return false;
  if (old->grid.neck && old->components[0].root.rows != planned.components[0].root.rows) return false;
  const int before = old->memory.boxes_at_cold_start;
  if (boxes > kMostWarmGrowth * before || before > kMostWarmGrowth * boxes) return false;
  const std::unordered_set<std::uint64_t> known(old->memory.photos.begin(), old->memory.photos.end());
  int unchanged = 0, newly_unfit = 0;
  for (const TrainingPhoto& photo : photos) {
    if (!photo.is_measured()) continue;
    const bool seen = known.count(digest_of(photo)) > 0;
    for (const LabelledBox& label : photo.boxes) {
      unchanged += seen && !label.ignore;
      newly_unfit += !label.ignore && fits(encoding.features, planned, label.box, photo) &&
                     !fits(encoding.features, *old, label.box, photo);
    }
  }
  return 3 * unchanged >= 2 * boxes && newly_unfit <= boxes / 30;
}

// Rounded down to a power of two, so that small changes in free memory do not change the model.
std::size_t example_bytes_within(std::size_t memory_bytes) {
  std::size_t bytes = kMostExampleBytes;
  while (bytes > memory_bytes / 4) bytes /= 2;
  return bytes;
}

}  // namespace

Trainer::Trainer(Features features, std::size_t memory_bytes)
    : features_(features),
      memory_bytes_(memory_bytes),
      store_(std::make_shared<FeatureStore>(std::min(kMostFeatureBytes, memory_bytes / 4))) {}

std::shared_ptr<const Neck> Trainer::compute_features(const std::vector<TrainingPhoto>& given,
                                                      const PhotoLoader& load, const TrainOptions& options,
                                                      int categories) {
  if (features_ == Features::kHog) throw Error("HOG features have no neck");
  const auto photos = checked(given, features_, options);
  const auto reserved = store_->reserve();
  const bool kept = options.neck && can_keep(*options.neck, photos, options.patches);
  Neck neck = kept ? *options.neck : learn_reductions(photos, load, options, categories);
  if (!kept) remember(photos, neck);
  record_photo_sizes(photos, neck);
  store_->begin_job();
  const GridRequests request(neck, load);
  const auto caller = std::this_thread::get_id();
  parallel_for(static_cast<int>(photos.size()), options.threads, [&](int index) {
    if (!store_->is_full()) store_->get_packed(request(photos[index], index));
    if (options.progress && std::this_thread::get_id() == caller)
      options.progress((index + 1.0) / photos.size());
  });
  return std::make_shared<const Neck>(std::move(neck));
}

std::shared_ptr<const Neck> Trainer::fit_edges(const std::vector<TrainingPhoto>& given,
                                               const PhotoLoader& load, const TrainOptions& options) {
  if (!options.neck) throw Error("fit_edges needs the neck from compute_features");
  if (!heads_in_turn(*options.neck).empty()) return options.neck;
  const auto photos = checked(given, features_, options);
  const auto reserved = store_->reserve();
  return std::make_shared<const Neck>(with_edge_heads(*options.neck, photos, load, options, *store_));
}

TrainResult Trainer::train(const std::string& name, const std::vector<TrainingPhoto>& given,
                           const PhotoLoader& load, const TrainOptions& options) {
  if (options.warm_start) validate(Model{features_, "", "", {*options.warm_start}});
  const auto photos = checked(given, features_, options);
  int boxes = 0;
  for (const TrainingPhoto& photo : photos) {
    if (photo.is_measured()) boxes += count_objects(photo);
  }
  if (boxes < kFewestBoxes) {
    throw TooFewBoxes("it has " + std::to_string(boxes) + " boxes, and " + std::to_string(kFewestBoxes) +
                      " are needed");
  }
  if (std::none_of(photos.begin(), photos.end(),
                   [](const TrainingPhoto& photo) { return photo.background > 0; })) {
    throw TooFewBoxes("no photo was checked for it in full, so there is no background to learn from");
  }

  std::shared_ptr<const Neck> neck;
  if (features_ != Features::kHog)
    neck = options.neck ? options.neck : own_neck(*this, photos, load, options);
  const auto reserved = store_->reserve();
  const bool fine = features_ == Features::kFast && suits_fine_root(photos);
  const Encoding encoding(features_, fine ? fine_recipe() : recipe_for(features_));
  Category planned = plan_category(encoding, photos, neck);
  planned.name = name;
  TrainResult result;
  result.warm_started = can_start_from(encoding, options.warm_start, planned, photos, boxes);
  Category start = result.warm_started ? *options.warm_start : planned;
  start.grid.neck = neck;
  start.max_iou = planned.max_iou;
  start.max_cover = planned.max_cover;
  record_box_sizes(features_, photos, start);
  const Job job(encoding, start, photos, load, options, *store_, memory_bytes_ / 2);
  const std::size_t example_bytes = example_bytes_within(memory_bytes_);
  Outcome outcome =
      result.warm_started ? train_warm(job, start, example_bytes) : train_cold(job, start, example_bytes);

  Category& category = result.category = std::move(outcome.category);
  category.name = name;
  category.memory.boxes_at_cold_start =
      result.warm_started ? options.warm_start->memory.boxes_at_cold_start : boxes;
  // HOG does not depend on scale, so it can find objects smaller than any that it saw.
  category.smallest = features_ == Features::kHog ? std::min(job.smallest, 0.125f) : job.smallest;
  category.threshold = -0.2f;
  calibrate(job, outcome.held_out, job.measured(), category);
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
