// Photos' features, kept as bytes between passes, categories and rounds.
#pragma once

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
  int patches = 0;
  std::function<LoadedPhoto()> load;
};

/// Safe to call from many threads. Features are rounded to bytes whether or not there is room to keep them,
/// so that results do not depend on what it holds.
class FeatureStore {
 public:
  explicit FeatureStore(std::size_t budget_bytes) : budget_(budget_bytes) {}

  PhotoFeatures get(const FeatureRequest& request);

  /// Makes every entry evictable until it is requested again.
  void begin_job();

  /// Waits, interruptibly, until no other training holds the result. Two at once would pass the memory limit.
  std::unique_lock<std::timed_mutex> reserve();

 private:
  struct Packed;
  struct Entry {
    std::shared_ptr<const Packed> packed;
    int job = 0;
  };
  using Key = std::tuple<std::uint64_t, int, int>;

  void insert(const Key& key, std::shared_ptr<const Packed> packed);

  std::timed_mutex training_;
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::size_t budget_, bytes_ = 0;
  int job_ = 0, swept_job_ = 0;
};

}  // namespace partloop
