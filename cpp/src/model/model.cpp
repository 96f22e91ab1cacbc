#include "partloop/model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/cells.hpp"
#include "detect/edge_head.hpp"
#include "features/neck.hpp"
#include "partloop/runtime.hpp"

namespace partloop {
namespace {

constexpr int kMaxCategories = 4096, kMaxComponents = 64, kMaxParts = 64, kMaxFilterSide = 64,
              kMaxChannels = 8192, kMaxMaps = 8;

void require(bool condition, const char* what) {
  if (!condition) throw Error(std::string("the model is not valid: ") + what);
}

template <class T>
bool within(T value, double low, double high) {
  return value >= low && value <= high;
}

// Small enough that no score overflows.
template <class Range>
bool moderate(const Range& values) {
  return std::all_of(values.begin(), values.end(), [](float value) { return std::abs(value) <= 1e9f; });
}

void validate(const Filter& filter, int channels, int max_rows) {
  require(within(filter.rows, 1, max_rows) && within(filter.cols, 1, kMaxFilterSide),
          "a filter's size is out of range");
  require(filter.channels == channels, "a filter has the wrong number of channels");
  require(filter.weights.size() == static_cast<std::size_t>(filter.rows) * filter.cols * channels,
          "a filter's weights do not match its size");
  require(moderate(filter.weights), "a filter's weights are not finite");
}

// Returns its number of outputs.
int validate_projection(const Filter& projection) {
  const int channels = projection.channels;
  require(within(channels, 1, kMaxChannels) && channels % kChannelMultiple == 0 && projection.cols == 1,
          "a projection has the wrong shape");
  validate(projection, channels, kMaxChannels + 1);
  return channels;
}

void validate(const Neck& neck) {
  require(within(neck.reductions.size(), 1, kMaxMaps), "a neck has no maps or too many");
  for (const Reduction& reduction : neck.reductions) {
    const int channels = validate_projection(reduction.projection);
    require(within(reduction.search_channels, 0, channels) && within(reduction.edge_channels, 0, channels) &&
                reduction.edge_channels % kChannelMultiple == 0 && within(reduction.search_gain, 0, 1e3),
            "a neck uses channels that it lacks");
  }
  require(within(neck.min_photo_pixels, 1, neck.max_photo_pixels) && neck.max_photo_pixels <= 1e9f,
          "the range of photo sizes is empty");
  const EdgeHead expected = zero_head(neck);
  for (const EdgeHead& head : neck.heads) {
    require(head.layers.empty() || head.layers.size() == expected.layers.size(), "an edge head lacks layers");
    for (std::size_t i = 0; i < head.layers.size(); ++i) {
      validate(head.layers[i], expected.layers[i].channels, expected.layers[i].rows);
      require(head.layers[i].weights.size() == expected.layers[i].weights.size(),
              "an edge head's layer has the wrong size");
    }
  }
}

void validate(const Component& component, Features features, int channels) {
  const Filter& root = component.root;
  validate(root, channels, kMaxFilterSide);
  require(features == Features::kHog || (within(root.rows, 3, 16) && within(root.cols, 3, 16)),
          "a root's size is out of range");
  require(component.parts.size() <= kMaxParts, "a component has too many parts");
  for (const Part& part : component.parts) {
    validate(part.filter, channels, kMaxFilterSide);
    const int slack = features == Features::kHog ? kMaxFilterSide : 0;
    require(within(part.anchor_x, -slack, 2 * root.cols - part.filter.cols + slack) &&
                within(part.anchor_y, -slack, 2 * root.rows - part.filter.rows + slack),
            "a part lies too far from its root");
    require(moderate(part.deformation), "a deformation cost is not finite");
  }
  require(moderate(component.prior) && within(component.bias, -1e9, 1e9), "a bias is not finite");
  const std::size_t geometry = 2 * component.parts.size() + 3, size = component.regression.size();
  require(size == 0 || size == 4 * geometry || size == 4 * (geometry + root.weights.size()),
          "a box regression has the wrong size");
  require(within(component.max_size, 0, 1e9) && (component.max_size == 0 || component.parts.empty()),
          "a component for small objects has parts or no size");
  require(moderate(component.regression), "a box regression is not finite");
}

void validate(const Category& category, Features features) {
  int channels = kHogChannels;
  if (features != Features::kHog) {
    const GridLayout& grid = category.grid;
    channels = grid.neck ? search_channels(*grid.neck) : validate_projection(grid.projection);
    require(!grid.neck || grid.neck->patches == grid.patches, "a category and its neck differ in resolution");
    require(within(grid.patches, 1, 1 << 16), "the input resolution is out of range");
    require(grid.min_aspect > 0 && grid.min_aspect <= grid.max_aspect, "the range of aspects is empty");
  }
  const PyramidLayout& pyramid = category.pyramid;
  require(within(pyramid.interval, 1, 64) && within(pyramid.pad_x, 0, kMaxFilterSide) &&
              within(pyramid.pad_y, 0, kMaxFilterSide) && within(pyramid.magnify, 0, 1) &&
              within(pyramid.ring, 0, 1),
          "the pyramid's layout is out of range");
  require(within(category.components.size(), 1, kMaxComponents), "a category has no components or too many");
  for (const Component& component : category.components) {
    validate(component, features, channels);
    require(std::min(component.root.rows, component.root.cols) > 2 * pyramid.ring, "a root is all ring");
  }
  require(within(category.reach, 0, kMaxReach), "the parts' reach is out of range");
  require(within(category.smallest, 0, 1) && within(category.max_iou, 0, 1) &&
              within(category.max_cover, 0, 1) && std::min(category.max_iou, category.max_cover) < 1,
          "a share is out of range");
  require(within(category.min_box_pixels, 0, category.max_box_pixels) && category.max_box_pixels <= 1e9f,
          "the range of box sizes is empty");
  require(moderate(std::array<float, 3>{category.threshold, category.slope, category.offset}),
          "the threshold or calibration is not finite");
  const TrainingMemory& memory = category.memory;
  for (const auto& negative : memory.hard_negatives) {
    require(within(negative.photo, 0, memory.photos.size() - 1.0) &&
                within(negative.window.component, 0, category.components.size() - 1.0),
            "a hard negative refers to nothing");
  }
  const Validation& held_out = category.validation;
  const auto shares = [](std::initializer_list<float> values) {
    return std::all_of(values.begin(), values.end(), [](float value) { return within(value, 0, 1); });
  };
  require(shares({held_out.ap, held_out.ap50, held_out.ap75}), "a cross-validated score is out of range");
  for (const Validation::Point& point : held_out.curve) {
    require(
        within(point.score, -1e9, 1e9) && shares({point.precision, point.recall, point.expected_precision}),
        "the held-out precision curve is out of range");
  }
}

}  // namespace

float probability(const Category& category, float score) {
  if (category.slope == 0) return std::numeric_limits<float>::quiet_NaN();
  return 1 / (1 + std::exp(-(category.slope * score + category.offset)));
}

float score_at(const Category& category, double probability) {
  if (category.slope == 0) {
    throw Error("'" + category.name + "' was imported without probabilities; give a threshold on its score");
  }
  const double odds = std::clamp(probability / (1 - probability), 1e-6, 1e9);
  return static_cast<float>((std::log(odds) - category.offset) / category.slope);
}

void validate(const Model& model) {
  require(model.features >= Features::kHog && model.features <= Features::kFast,
          "its kind of feature is unknown");
  require(within(model.categories.size(), 1, kMaxCategories), "it has no categories or more than 4,096");
  std::set<std::string> names;
  std::set<const Neck*> checked{nullptr};
  for (const Category& category : model.categories) {
    if (checked.insert(category.grid.neck.get()).second) validate(*category.grid.neck);
    require(model.features != Features::kHog || !category.grid.neck, "a HOG category has a neck");
    if (!names.insert(category.name).second)
      throw Error("the model has two categories named '" + category.name + "'");
    validate(category, model.features);
  }
  const std::set<std::string> classes(model.class_names.begin(), model.class_names.end());
  require(classes.empty() || std::includes(classes.begin(), classes.end(), names.begin(), names.end()),
          "a category has no class id");
  int next = 0;
  for (const context::Rescoring& rescoring : model.rescorings) {
    validate(rescoring);
    require(within(rescoring.first, next, 1.0 * model.categories.size() - rescoring.count),
            "its context weights belong to no categories");
    for (next = rescoring.first; next < rescoring.first + rescoring.count; ++next) {
      require(model.categories[next].slope > 1e-3f, "a rescored category is not calibrated");
    }
  }
}

Model combine(const std::vector<Model>& models) {
  if (models.empty()) throw Error("there are no models to combine");
  Model all{models[0].features, models[0].backbone, models[0].backbone_identity, {}};
  for (const Model& model : models) {
    if (model.features != all.features || model.backbone_identity != all.backbone_identity) {
      throw Error("models can be combined only if they use the same features and backbone");
    }
    for (const context::Rescoring& rescoring : model.rescorings) {
      all.rescorings.emplace_back(rescoring).first += static_cast<int>(all.categories.size());
    }
    all.categories.insert(all.categories.end(), model.categories.begin(), model.categories.end());
  }
  validate(all);
  return all;
}

}  // namespace partloop
