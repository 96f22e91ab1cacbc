// Photos' features, kept as bytes between passes, categories and rounds.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "detect/search.hpp"
#include "partloop/trainer.hpp"

namespace partloop {

/// Which features of a photo to compute, and how to load it.
struct FeatureRequest {
  std::uint64_t key = 0;
  /// The photo's size as training sees it, the interval and the first level. No interval means a grid.
  PyramidShape shape;
  std::function<LoadedPhoto()> load;
  int patches = 0;
  const Neck* neck = nullptr;
  std::uint64_t neck_key = 0;  ///< A digest of its projections.
};

/// Makes the requests for photos' grids. What it is given must outlive it.
class GridRequests {
 public:
  GridRequests(const Neck& neck, const PhotoLoader& load);
  FeatureRequest operator()(const TrainingPhoto& photo, int index) const;

 private:
  const Neck& neck_;
  const PhotoLoader& load_;
  std::uint64_t neck_key_ = 0;
};

/// `grid`, and then the others.
std::vector<Grid> maps_of(const LoadedPhoto& photo);

/// Safe to call from many threads. Features are rounded to bytes whether or not there is room to keep them,
/// so that results do not depend on what it holds.
class FeatureStore {
 public:
  explicit FeatureStore(std::size_t budget_bytes) : budget_(budget_bytes) {}

  PhotoFeatures get(const FeatureRequest& request);

  /// A photo's features as bytes. They last for as long as they are held, even if the store drops them.
  struct Packed;
  std::shared_ptr<const Packed> get_packed(const FeatureRequest& request);
  static std::vector<FeatureMap> unpack_maps(const Packed& packed);

  /// Whether it has had no room for some features of this job.
  bool is_full() const { return full_; }

  /// Makes every entry evictable until it is requested again.
  void begin_job();

  /// Waits, interruptibly, until no other training holds the result. Two at once would pass the memory limit.
  std::unique_lock<std::timed_mutex> reserve();

 private:
  struct Entry {
    std::shared_ptr<const Packed> packed;
    int job = 0;
  };
  using Key = std::tuple<std::uint64_t, int, int, std::uint64_t>;

  void insert(const Key& key, std::shared_ptr<const Packed> packed);

  std::timed_mutex training_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::size_t budget_, bytes_ = 0;
  int job_ = 0, swept_job_ = 0;
  std::atomic<bool> full_{false};
};

}  // namespace partloop
