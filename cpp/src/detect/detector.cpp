#include "partloop/detector.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/parallel.hpp"
#include "detect/image_search.hpp"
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
  if (!(options.min_size >= 0 && options.min_size <= 1e9f)) throw Error("min_size must be 0 or more pixels");
  if (options.threads < 1) throw Error("threads must be 1 or more");
  if (options.interval < 0 || options.interval > kMaxInterval) {
    throw Error("interval must be from 1 to " + std::to_string(kMaxInterval));
  }
}

float smallest_wanted(Features features, const Category& category, const DetectOptions& options, int width,
                      int height) {
  const float share = smallest_share(category, width, height, options.min_size);
  // Deep features change with scale, so their scores mean nothing at sizes that training did not visit.
  if (features != Features::kHog) return std::max(share, category.smallest);
  return options.exact && options.min_size == 0 ? 0 : share;
}

float lowest_wanted(const Model& model, int category, const DetectOptions& options) {
  if (!options.thresholds.empty()) return options.thresholds[category];
  return options.threshold.value_or(options.top > 0 ? kNoThreshold : model.categories[category].threshold);
}

// What to ask of each category's search of a photo.
std::vector<Query> queries_for(const Model& model, const DetectOptions& options, int width, int height) {
  std::vector<Query> queries(model.categories.size());
  for (int index = 0; index < static_cast<int>(queries.size()); ++index) {
    Query& query = queries[index];
    query.threshold = lowest_wanted(model, index, options);
    query.top = options.top;
    widen_for_rescoring(model, index, query);
    query.effort = options.exact ? Effort::kFull : Effort::kDefault;
    query.smallest = smallest_wanted(model.features, model.categories[index], options, width, height);
    query.min_size = options.min_size;
  }
  return queries;
}

// Calibrates and rescores each category's detections, and joins them into one list.
std::vector<Detection> gather(const Model& model, const DetectOptions& options, int width, int height,
                              std::vector<std::vector<Detection>> found) {
  for (int index = 0; index < static_cast<int>(found.size()); ++index) {
    for (Detection& detection : found[index]) {
      detection.category = index;
      detection.probability = probability(model.categories[index], detection.score);
    }
  }
  for (const context::Rescoring& rescoring : model.rescorings) {
    rescore(model, rescoring, width, height, found);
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
  int interval = options.interval;
  for (const Category& category : model_->categories) {
    if (options.interval == 0) interval = std::max(interval, category.pyramid.interval);
  }
  const auto queries = queries_for(*model_, options, image.width, image.height);
  return gather(*model_, options, image.width, image.height,
                search_image(*model_, scanners_, queries, image, interval, options.threads));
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
  const int width = features[0].width, height = features[0].height;
  const auto queries = queries_for(*model_, options, width, height);
  std::vector<std::vector<Detection>> found(queries.size());
  parallel_for(static_cast<int>(found.size()), options.threads, [&](int index) {
    const auto resolution = std::find(needed.begin(), needed.end(), model_->categories[index].grid.patches);
    found[index] = find(*scanners_[index]->open(features[resolution - needed.begin()]), queries[index]);
  });
  return gather(*model_, options, width, height, std::move(found));
}

}  // namespace partloop
