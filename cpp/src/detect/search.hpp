// The search interface that detection and training use, for every kind of feature.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "base/box_index.hpp"
#include "detect/star.hpp"
#include "features/pyramid.hpp"

namespace partloop {

constexpr float kNoThreshold = -std::numeric_limits<float>::infinity();

/// One photo's features: a pyramid (HOG), or a grid. Without a neck, the grid is the backbone's own.
struct PhotoFeatures {
  int width = 0, height = 0;
  Pyramid pyramid;
  Cells grid;
  Buffer grid_memory;
  std::vector<FeatureMap> maps;  ///< As the neck reduced them.
};

/// The features of a `width` x `height` photo, from the maps that the neck reduced.
PhotoFeatures neck_features(const Neck& neck, std::vector<FeatureMap> maps, int width, int height);

/// Regions in which windows must not be reported.
class Exclusions {
 public:
  /// Excludes windows whose IoU with `region` is above `max_iou`, or that have more than `max_cover` of their
  /// own area inside it.
  void add(const Box& region, float max_iou, float max_cover = 1);
  bool empty() const { return limits_.empty(); }
  bool excludes(const Box& window) const;

 private:
  struct Limits {
    float max_iou, max_cover;
  };
  BoxIndex regions_;
  std::vector<Limits> limits_;
  float lowest_limit_ = 1;
};

enum class Effort {
  kRough,    ///< For mining: may miss a few of the windows asked for.
  kDefault,  ///< Skips the windows that are very unlikely to be among them.
  kFull,     ///< Scores every window.
};

struct Query {
  float threshold = kNoThreshold;
  int top = 0;  ///< If positive, only the windows behind this many distinct detections are needed.
  Effort effort = Effort::kDefault;
  float smallest = 0;  ///< As in Category.
  float min_size = 0;  ///< As in DetectOptions: `find` drops the smaller boxes.
  Exclusions avoid;
  std::optional<int> head;  ///< For cross-validation: the only edge head that may place the boxes.
  int threads = 1;

  bool admits(const Box& box) const;
};

/// One category's windows in one photo. Every score that it reports includes all the filters.
class Search {
 public:
  Search(const Category& category, const PhotoFeatures& features) : category(category), features(features) {}
  virtual ~Search() = default;

  virtual std::vector<Window> scan(const Query& query) const = 0;
  /// The most that rounding moves a score of `scan`. Those of `best_of` are unrounded.
  virtual float scan_error() const { return 0; }
  /// The windows whose IoU with `box` is at least `min_iou`, not yet scored.
  virtual std::vector<Window> overlapping(const Box& box, float min_iou) const = 0;
  /// The best of some windows, of which there is at least one.
  virtual Window best_of(std::vector<Window> windows) const = 0;
  /// Whether a window from an earlier search of this photo exists in this one.
  virtual bool contains(const Window& window) const = 0;
  /// The object's box, clipped to the photo.
  virtual Box box(const Window& window) const = 0;
  virtual WindowFeatures features_under(const Window& window) const = 0;

  const Category& category;
  const PhotoFeatures& features;
};

/// A category prepared for searching. The category must outlive it, and both must outlive its searches.
class Scanner {
 public:
  virtual ~Scanner() = default;
  virtual std::unique_ptr<Search> open(const PhotoFeatures& features) const = 0;
};

/// How small an object to look for in a photo of this size, as in Category::smallest. That is a little under
/// `min_size` pixels if it is positive. Otherwise it is well under the smallest training box, whether boxes
/// are measured in pixels or as shares of their photos.
float smallest_share(const Category& category, int width, int height, float min_size);

std::unique_ptr<Scanner> make_scanner(Features features, const Category& category);

}  // namespace partloop
