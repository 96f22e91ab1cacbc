#include "partloop/detector.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/parallel.hpp"
#include "detect/pyramid_search.hpp"
#include "detect/rescore.hpp"
#include "detect/suppress.hpp"
#include "features/grid.hpp"

namespace partloop {
namespace {

constexpr int kMaxInterval = 64;

void validate(const DetectOptions& options, const Model& model) {
  const std::vector<float>& each = options.thresholds;
  if ((!each.empty() && each.size() != model.categories.size()) ||
      std::any_of(each.begin(), each.end(), [](float value) { return std::isnan(value); })) {
    throw Error("thresholds must have a number for each category");
  }
  if (options.threshold && std::isnan(*options.threshold)) throw Error("the threshold is not a number");
  if (options.top < 0) throw Error("top must not be negative");
  if (options.threads < 1) throw Error("threads must be 1 or more");
  if (options.interval < 0 || options.interval > kMaxInterval) {
    throw Error("interval must be from 1 to " + std::to_string(kMaxInterval));
  }
}

// Deep features change with scale, so their scores mean nothing at sizes that training did not visit.
float smallest_wanted(Features features, const Category& category, const DetectOptions& options) {
  return options.exact && features == Features::kHog ? 0 : category.smallest;
}

float lowest_wanted(const Model& model, int category, const DetectOptions& options) {
  if (!options.thresholds.empty()) return options.thresholds[category];
  return options.threshold.value_or(options.top > 0 ? kNoThreshold : model.categories[category].threshold);
}

// Runs `open(category)` and searches the result, for every category.
template <class Open>
std::vector<Detection> find_all(const Model& model, const DetectOptions& options, const PhotoFeatures& photo,
                                Open open) {
  const int count = static_cast<int>(model.categories.size());
  const bool by_category = model.features == Features::kDeep || count >= 4 * options.threads;
  std::vector<std::vector<Detection>> found(count);
  parallel_for(count, by_category ? options.threads : 1, [&](int index) {
    const Category& category = model.categories[index];
    const auto search = open(index);
    Query query;
    query.threshold = lowest_wanted(model, index, options);
    query.top = options.top;
    widen_for_rescoring(model, index, query);
    query.effort = options.exact ? Effort::kFull : Effort::kDefault;
    query.smallest = smallest_wanted(model.features, category, options);
    query.threads = by_category ? 1 : options.threads;
    found[index] = find(*search, query);
    for (Detection& detection : found[index]) {
      detection.category = index;
      detection.probability = probability(category, detection.score);
    }
  });
  for (const context::Rescoring& rescoring : model.rescorings) {
    rescore(model, rescoring, photo.width, photo.height, found);
    for (int index = rescoring.first; index < rescoring.first + rescoring.count; ++index) {
      keep_best(found[index], lowest_wanted(model, index, options), options.top);
    }
  }
  std::vector<Detection> all;
  for (auto& some : found) std::move(some.begin(), some.end(), std::back_inserter(all));
  std::stable_sort(all.begin(), all.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  return all;
}

}  // namespace

Detector::Detector(Model model) : model_(std::make_shared<const Model>(std::move(model))) {
  validate(*model_);
  for (const Category& category : model_->categories)
    scanners_.push_back(make_scanner(model_->features, category));
}

std::vector<Detection> Detector::detect(const Image& image, const DetectOptions& options) const {
  if (model_->features != Features::kHog)
    throw Error("a deep model takes its backbone's features, not pixels");
  validate(image);
  validate(options, *model_);
  int interval = options.interval, first = std::numeric_limits<int>::max();
  for (const Category& category : model_->categories) {
    if (options.interval == 0) interval = std::max(interval, category.pyramid.interval);
  }
  for (const Category& category : model_->categories) {
    const float smallest = smallest_wanted(Features::kHog, category, options);
    first = std::min(first, first_level(category, image.width, image.height, interval, smallest));
  }
  PhotoFeatures features;
  features.width = image.width;
  features.height = image.height;
  features.pyramid = Pyramid(image, {image.width, image.height, interval, first}, options.threads);
  return find_all(*model_, options, features,
                  [&](int category) { return scanners_[category]->open(features); });
}

std::vector<int> Detector::resolutions() const {
  std::set<int> all;
  for (const Category& category : model_->categories) {
    if (model_->features == Features::kDeep) all.insert(category.grid.patches);
  }
  return {all.begin(), all.end()};
}

std::vector<Detection> Detector::detect(const std::vector<Grid>& grids, const DetectOptions& options) const {
  if (model_->features != Features::kDeep) throw Error("a HOG model takes pixels, not a backbone's features");
  validate(options, *model_);
  const auto needed = resolutions();
  if (grids.size() != needed.size()) {
    throw Error("the model needs " + std::to_string(needed.size()) + " feature grids, not " +
                std::to_string(grids.size()));
  }
  std::vector<PhotoFeatures> features(grids.size());
  for (std::size_t i = 0; i < grids.size(); ++i) {
    features[i].width = grids[i].width;
    features[i].height = grids[i].height;
    features[i].grid = checked_cells(grids[i]);
  }
  return find_all(*model_, options, features[0], [&](int category) {
    const auto resolution =
        std::find(needed.begin(), needed.end(), model_->categories[category].grid.patches);
    return scanners_[category]->open(features[resolution - needed.begin()]);
  });
}

}  // namespace partloop
