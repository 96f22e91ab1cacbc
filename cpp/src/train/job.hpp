// The photos of one training job, in the order and at the size in which training sees them.
#pragma once

#include "train/encoding.hpp"
#include "train/feature_store.hpp"

namespace partloop {

constexpr std::size_t kEveryPhoto = -1;

/// Changes when a photo's content changes, or its labels change enough to call for mining it again.
std::uint64_t digest_of(const TrainingPhoto& photo);

struct JobPhoto : TrainingPhoto {
  int index = 0;  ///< In the caller's list.
  int original_width = 0, original_height = 0;
  std::uint64_t digest = 0;
  int fold = 0;
  int objects = 0;  ///< Boxes that are not ignored.
};

class Job {
 public:
  /// Marks the boxes that do not fit `category` as ignored. Throws if too few are left, or if one photo
  /// needs more than `working_bytes`.
  Job(const Encoding& encoding, const Category& category, const std::vector<TrainingPhoto>& photos,
      const PhotoLoader& load, const TrainOptions& options, FeatureStore& store, std::size_t working_bytes);

  LoadedPhoto load(const JobPhoto& photo) const;
  PhotoFeatures features_of(const JobPhoto& photo) const;
  /// Calls `use` with the photo's features, opened for `scanner`.
  template <class Use>
  void search(const Scanner& scanner, const JobPhoto& photo, Use use) const {
    const PhotoFeatures features = features_of(photo);
    use(*scanner.open(features));
  }

  /// Calls `visit` on each of some photos, given as indices into `photos`, on all threads.
  void each(const std::vector<int>& some, const std::function<void(int)>& visit) const;
  /// The photos for which `wanted` holds, but at most `limit` of those without an object.
  std::vector<int> select(std::size_t limit, const std::function<bool(int)>& wanted = nullptr) const;

  /// The photos on which scores and thresholds are measured.
  std::vector<int> measured() const;

  /// Progress: `expect` announces work, in photos times their cost; `each` reports it at `cost` a photo.
  void expect(double work) const { expected_ = done_ + work; }
  mutable double cost = 1;

  const Encoding& encoding;
  const std::uint64_t seed;
  std::vector<JobPhoto> photos;  ///< Shuffled, with those that hold objects mixed evenly into the start.
  std::vector<std::pair<int, int>> left_out;
  int objects = 0;  ///< In the measured photos.
  int folds = 0, threads = 1;
  /// Multiplies the examples' costs. It is below 1 with augmented copies, which add less than new photos do.
  float cost_factor = 1;
  float smallest = 0;

 private:
  FeatureRequest request(const JobPhoto& photo) const;
  void shrink(JobPhoto& photo) const;
  void shuffle_into_folds();
  void fit_threads(const std::string& name, std::size_t working_bytes);

  Category layout_;
  const PhotoLoader& load_;
  const TrainOptions& options_;
  FeatureStore& store_;
  std::optional<GridRequests> grid_requests_;
  mutable double done_ = 0, expected_ = 1;
};

}  // namespace partloop
