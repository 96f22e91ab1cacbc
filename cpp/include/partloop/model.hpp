// A trained model as plain data, and its file. docs/architecture.md explains how a window is scored.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "partloop/rescoring.hpp"

namespace partloop {

/// kDeep and kFast both search a backbone's grid, and differ in how they are trained.
enum class Features : std::int32_t { kHog, kDeep, kFast };

struct Filter {
  std::int32_t rows = 0, cols = 0, channels = 0;
  std::vector<float> weights;  ///< [row][column][channel]
};

/// A filter at twice the root's resolution that may move away from its anchor, at a cost.
struct Part {
  Filter filter;
  std::int32_t anchor_x = 0, anchor_y = 0;  ///< From the root's top-left corner, in part cells.
  /// (a_x, b_x, a_y, b_y): a move d = anchor - placement costs a d^2 + b d along each axis.
  std::array<float, 4> deformation{};
};

using Prior = std::array<float, 4>;

/// One star model of a mixture. A mirror image is a component of its own.
struct Component {
  Filter root;
  std::vector<Part> parts;
  float bias = 0;
  /// HOG: added for a root in octave 0, 1 or higher. Deep: weights of the window's log aspect and log size,
  /// and of their squares.
  Prior prior{};
  /// Empty, or one row for each of x1, y1, x2, y2. The columns weigh the filters' centres, a constant
  /// and, optionally, the features under the root.
  std::vector<float> regression;
  /// HOG only. If positive, the component is for objects of up to this size in pixels: it has no parts, and
  /// its root runs on the finest levels too.
  float max_size = 0;
};

/// A placement of a root: a cell of a pyramid level (HOG), or a pair of spans of the grid (deep).
struct Window {
  std::int32_t component = 0, level = 0, x = 0, y = 0;
  float score = 0;
};

/// The pyramid that a HOG category searches.
struct PyramidLayout {
  std::int32_t interval = 10;         ///< Levels in an octave.
  std::int32_t pad_x = 4, pad_y = 4;  ///< A filter may reach this many cells past the photo's edge.
  std::int32_t magnify = 0;           ///< 1 adds an octave of enlarged photos, for tiny objects.
  std::int32_t ring = 0;              ///< The root's outer cells that lie around the object, on each side.
};

/// One of a backbone's maps, projected onto its leading principal components.
struct Reduction {
  Filter projection;  ///< One row for each of the map's channels and one for a constant; one column.
  std::int32_t search_channels = 0;  ///< The first so many, times `search_gain`, join the searched grid.
  float search_gain = 1;
  std::int32_t edge_channels = 0;  ///< The first so many go to the edge head.
};

/// A small network that places a box's four edges; docs/architecture.md describes it. Each layer has a row
/// for each input and one for a constant. With no layers, boxes stay where they are.
struct EdgeHead {
  std::vector<Filter> layers;
};

/// What the categories that were trained together share, so that it is computed once for a photo.
struct Neck {
  std::int32_t patches = 0;  ///< The backbone's input resolution.
  /// The usual range of the training photos' sizes: roots of their areas, in pixels.
  float min_photo_pixels = 0, max_photo_pixels = 0;
  std::vector<Reduction> reductions;  ///< For each of the backbone's maps, `grid` first.
  /// Each saw two thirds of the photos, so that one can serve cross-validation on any photo.
  std::array<EdgeHead, 3> heads;
  /// The number of boxes that it was trained on and, for a warm start, digests of their photos.
  std::int32_t boxes = 0;
  std::vector<std::uint64_t> photos;
};

/// The grid that a deep or fast category searches.
struct GridLayout {
  std::int32_t patches = 0;  ///< The backbone's input resolution.
  Filter projection;         ///< As in Reduction. Only the models of format version 1 have it, and no neck.
  float min_aspect = 1, max_aspect = 1;  ///< Of width to height.
  std::shared_ptr<const Neck> neck{};
};

/// The state for a warm start. Detection does not use it.
struct TrainingMemory {
  struct HardNegative {
    std::int32_t photo = 0;  ///< Index into `photos`.
    Window window;
  };
  std::vector<std::uint64_t> photos;  ///< A digest of each training photo with its labels.
  std::vector<HardNegative> hard_negatives;
  std::int32_t boxes_at_cold_start = 0;
};

/// What cross-validation found for a category. Detection does not use it.
struct Validation {
  /// The precision and recall, at IoU 0.5, of the held-out detections down to a score.
  struct Point {
    float score = 0, precision = 0, recall = 0;
    float expected_precision = 0;  ///< Their mean probability.
  };
  std::int32_t photos = 0, boxes = 0;  ///< Trained on. 0 if unknown.
  float ap = 0, ap50 = 0, ap75 = 0;
  std::vector<Point> curve;  ///< By falling score. Empty if nothing could be held out.
};

struct Category {
  std::string name;
  std::vector<Component> components;
  std::int32_t reach = 4;  ///< A part moves at most this many cells along each axis.
  /// The smallest object worth looking for: the root of its share of the photo's area. 0 if unknown.
  float smallest = 0;
  /// The sizes of the smallest and the largest box trained on: roots of their areas, in pixels. 0 if unknown.
  float min_box_pixels = 0, max_box_pixels = 0;
  PyramidLayout pyramid;
  GridLayout grid;
  /// A detection removes a weaker one if their IoU, or the share of the weaker that it covers, is higher.
  /// With a neck, suppression is soft, and `max_iou` holds only between views.
  float max_iou = 1, max_cover = 0.5f;
  float threshold = 0;
  /// probability = 1 / (1 + exp(-(slope * score + offset))). A slope of 0 means "not calibrated".
  float slope = 0, offset = 0;
  TrainingMemory memory;
  Validation validation;
};

struct Model {
  Features features = Features::kHog;
  std::string backbone;           ///< Not for HOG: its name or path, as the user gave it.
  std::string backbone_identity;  ///< Not for HOG: changes whenever the backbone's output would.
  std::vector<Category> categories;
  /// Groups of categories whose detections rescore one another, in the categories' order.
  std::vector<context::Rescoring> rescorings{};
  /// All names in the order of their class ids, those with no detector included. Empty: the categories'.
  std::vector<std::string> class_names{};
};

/// The model's different necks. For each category, `indices` gets the place of its own, or -1.
std::vector<std::shared_ptr<const Neck>> distinct_necks(const Model& model,
                                                        std::vector<std::int32_t>& indices);

/// The probability that a detection with this score is right; NaN if the category is not calibrated.
float probability(const Category& category, float score);

/// The score at which a detection has this probability. Throws Error if the category is not calibrated.
float score_at(const Category& category, double probability);

/// Throws Error unless the model is consistent, finite and within the limits.
void validate(const Model& model);

/// The bytes of a model file, and back. Damaged bytes throw Error.
std::string serialize(const Model& model);
Model deserialize(std::string_view bytes);
Model load(const std::string& path);

/// A neck alone, for sending to another process of the same release.
std::string serialize(const Neck& neck);
Neck deserialize_neck(std::string_view bytes);

/// One model with all the categories of several, which must use the same features.
Model combine(const std::vector<Model>& models);

}  // namespace partloop
