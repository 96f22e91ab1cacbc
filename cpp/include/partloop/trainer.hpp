// Training one category by latent SVM.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "partloop/detector.hpp"

namespace partloop {

struct LabelledBox {
  Box box;
  float weight = 1;     ///< From 0 to 1: how far the label is trusted.
  bool ignore = false;  ///< Neither an example nor background.
};

struct TrainingPhoto {
  std::uint64_t key = 0;  ///< Identifies the content, for the feature cache and for warm starts.
  int width = 0, height = 0;
  std::vector<LabelledBox> boxes;
  float background = 1;        ///< The weight of all that lies outside the boxes; 0 if it was not checked.
  std::uint64_t group = 0;     ///< Photos of one group share a cross-validation fold. 0: no group.
  std::uint64_t original = 0;  ///< For an augmented copy: the key of its photo, whose fold it shares.
  bool taught = false;         ///< Whether a model made its labels.
  int patches = 0;             ///< The resolution of its grid, if that is not the one in the options.

  /// Copies and taught photos are trained on, but no score, threshold or size is measured on them.
  bool is_measured() const { return original == 0 && !taught; }
};

/// What the trainer asked for: `image` for HOG, otherwise the backbone's maps, kept alive by `owner`.
struct LoadedPhoto {
  Image image;
  Grid grid;
  std::shared_ptr<void> owner;
  std::vector<Grid> more_maps{};  ///< Those after `grid`, in the backbone's order.
};

/// Called from any thread. Pixels may come reduced, the long side staying at least `min_side`; they must be
/// the same whenever the same is asked.
using PhotoLoader = std::function<LoadedPhoto(int photo, int min_side)>;

struct TrainOptions {
  int patches = 0;  ///< Not for HOG: the resolution of the loader's grids.
  /// From `Trainer::fit_edges`, for categories that are to share it. Otherwise each learns its own.
  std::shared_ptr<const Neck> neck;
  /// The category from an earlier training on similar labels. It is not used if they have grown too much.
  const Category* warm_start = nullptr;
  std::uint64_t seed = 0;  ///< Fixes the result, whatever the number of threads.
  int threads = 1;
  /// Called on the calling thread with the share of the work done.
  std::function<void(double)> progress;
};

struct TrainResult {
  Category category;
  /// For each photo, the best detections of a model that was fitted without it.
  std::vector<std::vector<Detection>> held_out;
  /// The (photo, box) indices of boxes that no window fits. They were not mined as background either.
  std::vector<std::pair<int, int>> left_out;
  /// False if the boxes lie in so few photos that none could be held out; the threshold is then a guess.
  bool validated = false;
  bool warm_started = false;
};

/// Thrown when a category has too few usable boxes to train on.
struct TooFewBoxes : Error {
  using Error::Error;
};

class FeatureStore;

/// Keeps photos' features between calls, which changes their speed and never their results.
/// Calls from several threads run one after another.
class Trainer {
 public:
  /// Features, examples and working memory stay within `memory_bytes`; a job that cannot is refused at once.
  Trainer(Features features, std::size_t memory_bytes);

  /// The first step for several fast or deep categories: learns the reductions of the backbone's maps, and
  /// computes the photos' features. `photos` have all the categories' boxes. An earlier neck in `options` is
  /// kept if the labels have changed little.
  std::shared_ptr<const Neck> compute_features(const std::vector<TrainingPhoto>& photos,
                                               const PhotoLoader& load, const TrainOptions& options,
                                               int categories = 1);

  /// The second step: `options.neck`, with edge heads trained on these boxes if it has none. A box's weight
  /// is its share of the samples.
  std::shared_ptr<const Neck> fit_edges(const std::vector<TrainingPhoto>& photos, const PhotoLoader& load,
                                        const TrainOptions& options);

  TrainResult train(const std::string& name, const std::vector<TrainingPhoto>& photos,
                    const PhotoLoader& load, const TrainOptions& options);

 private:
  Features features_;
  std::size_t memory_bytes_;
  std::shared_ptr<FeatureStore> store_;
};

}  // namespace partloop
