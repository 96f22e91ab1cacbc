// Finding a model's objects in a photo.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "partloop/model.hpp"
#include "partloop/photo.hpp"
#include "partloop/runtime.hpp"

namespace partloop {

struct Detection {
  int category = 0;  ///< Index into Model::categories.
  Box box;
  float score = 0;        ///< The model's margin, computed in full and moved by any rescoring.
  float probability = 0;  ///< NaN for a model that is not calibrated.
  std::vector<Box> parts;
};

struct DetectOptions {
  /// The lowest score to report. Unset: each category's own threshold, or none if `top` is given.
  std::optional<float> threshold;
  /// If positive, at most this many detections for each category.
  int top = 0;
  /// Score every window in full; for HOG, at every scale. The default skips those unlikely to reach the
  /// threshold.
  bool exact = false;
  /// HOG pyramid levels in an octave. 0: the model's own.
  int interval = 0;
  int threads = 1;
  /// If not empty, the lowest score for each category, in place of `threshold`. See `score_at`.
  std::vector<float> thresholds{};
  /// If positive, the smallest box to look for and to report: the root of its area, in pixels. A larger one
  /// is quicker. 0: well under the smallest box in training.
  float min_size = 0;
};

/// A part of a photo, in pixels, and the resolution at which the backbone is to see it.
struct View {
  int x = 0, y = 0, width = 0, height = 0;
  int patches = 0;
};

/// Runs the backbone on a view. Returns its outputs in their order, with `grid` first and without `summary`.
/// Their `width` and `height` are not used, and their values must last until the next call.
using RunBackbone = std::function<std::vector<Grid>(const View&)>;

class Scanner;
struct CategoryGroup;

/// Immutable: one detector may serve many threads at once. Detections come best first.
class Detector {
 public:
  explicit Detector(Model model);

  const Model& model() const { return *model_; }

  /// For a HOG model. All categories share one feature pyramid.
  std::vector<Detection> detect(const Image& image, const DetectOptions& options = {}) const;

  /// For a fast or deep model, on a photo of `width` x `height` pixels.
  std::vector<Detection> detect(int width, int height, const RunBackbone& backbone,
                                const DetectOptions& options = {}) const;

  /// The views for which that call runs the backbone: the whole photo and, if it is much larger or smaller
  /// than the training photos, what it takes to find objects at the size in pixels that was learnt.
  std::vector<View> views(int width, int height, const DetectOptions& options = {}) const;

  /// The resolutions at which the backbone sees a whole photo, ascending. There is one, unless models trained
  /// at different resolutions were combined.
  std::vector<int> resolutions() const;

  /// For a deep model: searches only the whole photo, given one grid for each of `resolutions()`.
  std::vector<Detection> detect(const std::vector<Grid>& grids, const DetectOptions& options = {}) const;

 private:
  std::shared_ptr<const Model> model_;
  std::vector<std::shared_ptr<const Scanner>> scanners_;
  std::vector<std::shared_ptr<const CategoryGroup>> groups_;
};

}  // namespace partloop
