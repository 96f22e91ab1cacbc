#include "train/feature_store.hpp"

#include "base/digest.hpp"
#include "base/parallel.hpp"
#include "features/neck.hpp"
#include "train/bytes.kernel.hpp"

namespace partloop {

// A neck's reduced maps, or a pyramid's levels from `first` on, in runs that each have a scale.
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
    Map map{cells, std::vector<std::int8_t>(length), {}};
    for (std::size_t at = 0; at < length; at += kRun) {
      map.scales.push_back(quantise(cells.data + at, std::min(kRun, length - at), &map.bytes[at]));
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

GridRequests::GridRequests(const Neck& neck, const PhotoLoader& load) : neck_(neck), load_(load) {
  for (const Reduction& reduction : neck.reductions) {
    const std::vector<float>& weights = reduction.projection.weights;
    neck_key_ = digest(weights.data(), sizeof(float) * weights.size(), neck_key_);
  }
}

FeatureRequest GridRequests::operator()(const TrainingPhoto& photo, int index) const {
  const auto load = [this, index, side = std::max(photo.width, photo.height)] { return load_(index, side); };
  return {photo.key, {photo.width, photo.height, 0, 0}, load, photo.patches, &neck_, neck_key_};
}

std::vector<Grid> maps_of(const LoadedPhoto& photo) {
  std::vector<Grid> maps{photo.grid};
  maps.insert(maps.end(), photo.more_maps.begin(), photo.more_maps.end());
  return maps;
}

std::shared_ptr<const FeatureStore::Packed> FeatureStore::get_packed(const FeatureRequest& request) {
  const PyramidShape& shape = request.shape;
  const Key key{request.key, shape.width, request.patches, request.neck_key};
  std::shared_ptr<const Packed> packed;
  {
    const std::lock_guard lock(mutex_);
    if (const auto held = entries_.find(key);
        held != entries_.end() && held->second.packed->first <= shape.first) {
      held->second.job = job_;
      packed = held->second.packed;
    }
  }
  if (!packed) {
    const LoadedPhoto photo = request.load();
    auto fresh = std::make_shared<Packed>();
    fresh->first = shape.first;
    if (shape.interval == 0) {
      for (const FeatureMap& map : reduce(*request.neck, maps_of(photo))) fresh->add(map.cells);
    } else {
      const Pyramid pyramid(photo.image, shape, 1);
      for (int level = shape.first; level < pyramid.end(); ++level) fresh->add(pyramid[level]);
    }
    insert(key, packed = fresh);
  }
  return packed;
}

std::vector<FeatureMap> FeatureStore::unpack_maps(const Packed& packed) {
  std::vector<FeatureMap> maps;
  for (int i = 0; i < static_cast<int>(packed.maps.size()); ++i) {
    const Cells& shape = packed.maps[i].shape;
    packed.unpack(i, maps.emplace_back(shape.rows, shape.cols, shape.channels).memory.data());
  }
  return maps;
}

PhotoFeatures FeatureStore::get(const FeatureRequest& request) {
  const PyramidShape& shape = request.shape;
  const auto packed = get_packed(request);
  if (shape.interval == 0)
    return neck_features(*request.neck, unpack_maps(*packed), shape.width, shape.height);
  PhotoFeatures features;
  features.width = shape.width;
  features.height = shape.height;
  features.pyramid = Pyramid(shape);
  for (int level = shape.first; level < features.pyramid.end(); ++level)
    packed->unpack(level - packed->first, features.pyramid.data(level));
  return features;
}

void FeatureStore::begin_job() {
  const std::lock_guard lock(mutex_);
  ++job_;
  full_ = false;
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
  if (bytes_ + packed->size > budget_) {
    full_ = true;
    return;
  }
  bytes_ += packed->size;
  entries_[key] = {std::move(packed), job_};
}

}  // namespace partloop
