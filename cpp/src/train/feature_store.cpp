#include "train/feature_store.hpp"

#include "base/parallel.hpp"
#include "features/grid.hpp"
#include "train/bytes.kernel.hpp"

namespace partloop {

// A grid, or a pyramid's levels from `first` on, in runs that each have a scale.
struct FeatureStore::Packed {
  struct Map {
    Cells shape;
    std::vector<std::int8_t> bytes;
    std::vector<float> scales;
  };
  static constexpr std::size_t kRun = 1024;

  int first = 0;
  std::vector<Map> maps;
  std::size_t size = 0;

  void add(const Cells& cells) {
    const std::size_t length = size_of(cells);
    Map map{cells, std::vector<std::int8_t>((length + 7) / 8 * 8), {}};
    for (std::size_t at = 0; at < length; at += kRun) {
      const std::size_t count = std::min(kRun, length - at);
      // Only a user's own backbone has a channel count that leaves a ragged end.
      float ragged[kRun];
      const float* run = cells.data + at;
      if (count % 8 != 0) {
        std::fill(std::copy_n(run, count, ragged), ragged + kRun, 0.f);
        run = ragged;
      }
      map.scales.push_back(quantise(run, (count + 7) / 8 * 8, &map.bytes[at]));
    }
    size += map.bytes.size();
    maps.push_back(std::move(map));
  }

  void unpack(int index, float* out) const {
    const Map& map = maps[index];
    for (std::size_t at = 0; at < map.bytes.size(); at += kRun) {
      dequantise(&map.bytes[at], std::min(kRun, map.bytes.size() - at), map.scales[at / kRun], out + at);
    }
  }
};

PhotoFeatures FeatureStore::get(const FeatureRequest& request) {
  const PyramidShape& shape = request.shape;
  const Key key{request.key, shape.width, request.patches};
  std::shared_ptr<const Packed> packed;
  {
    const std::lock_guard lock(mutex_);
    if (const auto held = entries_.find(key);
        held != entries_.end() && held->second.packed->first <= shape.first) {
      held->second.job = job_;
      packed = held->second.packed;
    }
  }
  PhotoFeatures features;
  features.width = shape.width;
  features.height = shape.height;
  if (!packed) {
    const LoadedPhoto photo = request.load();
    auto fresh = std::make_shared<Packed>();
    fresh->first = shape.first;
    if (shape.interval == 0) {
      fresh->add(checked_cells(photo.grid));
    } else {
      const Pyramid pyramid(photo.image, shape, 1);
      for (int level = shape.first; level < pyramid.end(); ++level) fresh->add(pyramid[level]);
    }
    insert(key, packed = fresh);
  }

  if (shape.interval == 0) {
    features.grid = packed->maps[0].shape;
    features.grid.data = features.grid_memory.reserve(size_of(features.grid));
    packed->unpack(0, features.grid_memory.data());
  } else {
    features.pyramid = Pyramid(shape);
    for (int level = shape.first; level < features.pyramid.end(); ++level) {
      packed->unpack(level - packed->first, features.pyramid.data(level));
    }
  }
  return features;
}

void FeatureStore::begin_job() {
  const std::lock_guard lock(mutex_);
  ++job_;
}

std::unique_lock<std::timed_mutex> FeatureStore::reserve() {
  std::unique_lock lock(training_, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(50))) check_interrupt();
  return lock;
}

void FeatureStore::insert(const Key& key, std::shared_ptr<const Packed> packed) {
  const std::lock_guard lock(mutex_);
  const auto drop = [&](auto entry) {
    bytes_ -= entry->second.packed->size;
    return entries_.erase(entry);
  };
  if (const auto coarser = entries_.find(key); coarser != entries_.end()) drop(coarser);
  // Passes run through the photos in a cycle, so evicting this job's own features would only thrash.
  if (bytes_ + packed->size > budget_ && std::exchange(swept_job_, job_) != job_) {
    for (auto entry = entries_.begin(); entry != entries_.end();)
      entry = entry->second.job < job_ ? drop(entry) : std::next(entry);
  }
  if (bytes_ + packed->size > budget_) return;
  bytes_ += packed->size;
  entries_[key] = {std::move(packed), job_};
}

}  // namespace partloop
