#include "partloop/detector.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "detect/image_search.hpp"
#include "detect/rescore.hpp"
#include "detect/suppress.hpp"
#include "detect/view_search.hpp"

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

void validate_size(int width, int height) {
  if (width < 1 || height < 1 || static_cast<std::int64_t>(width) * height > kMaxPixels)
    throw Error("the photo is empty, or has more than 400 million pixels");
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
    if (!options.exact || options.min_size > 0)
      query.smallest = smallest_share(model.categories[index], width, height, options.min_size);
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
  if (model_->features == Features::kHog) return;
  for (CategoryGroup& group : group_categories(*model_))
    groups_.push_back(std::make_shared<const CategoryGroup>(std::move(group)));
}

std::vector<Detection> Detector::detect(const Image& image, const DetectOptions& options) const {
  if (model_->features != Features::kHog)
    throw Error("a fast or deep model takes its backbone's features, not pixels");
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

std::vector<Detection> Detector::detect(int width, int height, const RunBackbone& backbone,
                                        const DetectOptions& options) const {
  if (model_->features == Features::kHog) throw Error("a HOG model takes pixels, not a backbone's features");
  validate_size(width, height);
  validate(options, *model_);
  const auto queries = queries_for(*model_, options, width, height);
  std::vector<std::vector<Detection>> found(queries.size());
  for (const auto& group : groups_) {
    const auto planned = plan_views(model_->features, *group, width, height, options.min_size);
    search_views(*model_, *group, scanners_, queries, planned, backbone, options.threads, found);
  }
  return gather(*model_, options, width, height, std::move(found));
}

std::vector<View> Detector::views(int width, int height, const DetectOptions& options) const {
  validate_size(width, height);
  validate(options, *model_);
  std::vector<View> all;
  for (const auto& group : groups_) {
    for (const PlannedView& planned : plan_views(model_->features, *group, width, height, options.min_size))
      all.push_back(planned.view);
  }
  return all;
}

std::vector<int> Detector::resolutions() const {
  std::set<int> all;
  for (const auto& group : groups_) all.insert(group->patches);
  return {all.begin(), all.end()};
}

std::vector<Detection> Detector::detect(const std::vector<Grid>& grids, const DetectOptions& options) const {
  if (model_->features == Features::kHog) throw Error("a HOG model takes pixels, not a backbone's features");
  if (model_->features == Features::kFast)
    throw Error("a fast model needs several feature maps; call detect(width, height, backbone)");
  validate(options, *model_);
  const auto needed = resolutions();
  if (grids.size() != needed.size()) {
    throw Error("the model needs " + std::to_string(needed.size()) + " feature grids, not " +
                std::to_string(grids.size()));
  }
  const int width = grids[0].width, height = grids[0].height;
  const RunBackbone given = [&](const View& view) {
    return std::vector{grids[std::find(needed.begin(), needed.end(), view.patches) - needed.begin()]};
  };
  const auto queries = queries_for(*model_, options, width, height);
  std::vector<std::vector<Detection>> found(queries.size());
  for (const auto& group : groups_) {
    search_views(*model_, *group, scanners_, queries, {whole_view(*group, width, height)}, given,
                 options.threads, found);
  }
  return gather(*model_, options, width, height, std::move(found));
}

}  // namespace partloop
