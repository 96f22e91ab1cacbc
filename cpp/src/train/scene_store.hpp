// Photos' features, kept as bytes between passes, categories and rounds.
#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "detect/search.hpp"
#include "partloop/trainer.hpp"

namespace partloop {

/// What a photo's features are wanted for.
struct SceneRequest {
  std::uint64_t key = 0;
  /// The photo's size as training sees it, the interval and the first level. No interval means a grid.
  PyramidShape shape;
  int patches = 0;
  std::function<LoadedPhoto()> load;
};

/// Safe to call from many threads. Features are rounded to bytes whether or not there is room to keep them,
/// so that results do not depend on what it holds.
class SceneStore {
 public:
  explicit SceneStore(std::size_t budget_bytes) : budget_(budget_bytes) {}

  Scene get(const SceneRequest& request);

  /// Marks all that is held as free to be replaced, unless it is asked for again.
  void begin_job() { ++job_; }

 private:
  struct Packed;
  struct Entry {
    std::shared_ptr<const Packed> packed;
    int job = 0;
  };
  using Key = std::tuple<std::uint64_t, int, int>;

  void keep(const Key& key, std::shared_ptr<const Packed> packed);

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::size_t budget_, bytes_ = 0;
  int job_ = 0, swept_job_ = 0;
};

}  // namespace partloop
