#include "train/job.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <unordered_map>

#include "base/digest.hpp"
#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/pyramid_search.hpp"
#include "train/plan.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

constexpr int kTrainingInterval = 5, kFolds = 4;

// Each group, or photo without one, joins the fold with the fewest photos of its kind: with objects, or
// without. Returns the number of folds.
int assign_folds(std::vector<JobPhoto> (&kinds)[2]) {
  std::unordered_map<std::uint64_t, int> fold_of_group;
  int folds = kFolds;
  for (auto& kind : kinds) {
    std::unordered_map<std::uint64_t, int> members;
    for (const JobPhoto& photo : kind) ++members[photo.group];
    std::vector<int> sizes(folds);
    for (const auto& [group, fold] : fold_of_group) sizes[fold] += members[group];
    for (JobPhoto& photo : kind) {
      if (const auto known = fold_of_group.find(photo.group); known != fold_of_group.end()) {
        photo.fold = known->second;
        continue;
      }
      photo.fold = static_cast<int>(std::min_element(sizes.begin(), sizes.end()) - sizes.begin());
      sizes[photo.fold] += photo.group ? members[photo.group] : 1;
      if (photo.group) fold_of_group[photo.group] = photo.fold;
    }
    if (&kind == kinds) folds -= static_cast<int>(std::count(sizes.begin(), sizes.end(), 0));
  }
  return folds;
}

}  // namespace

std::uint64_t digest_of(const TrainingPhoto& photo) {
  std::uint64_t state = digest(&photo.key, sizeof photo.key);
  // Weights drift from round to round, and boxes by a little; neither calls for mining the photo again.
  const auto add = [&](long value) { state = digest(&value, sizeof value, state); };
  add(photo.background > 0);
  for (const LabelledBox& label : photo.boxes) {
    const Box coarse = stretch(label.box, 16.f / photo.width, 16.f / photo.height);
    for (float edge : {coarse.x1, coarse.y1, coarse.x2, coarse.y2}) add(std::lround(edge));
    add(label.ignore);
  }
  return state;
}

Job::Job(const Encoding& encoding, const Category& category, const std::vector<TrainingPhoto>& given,
         const PhotoLoader& load, const TrainOptions& options, FeatureStore& store, std::size_t working_bytes)
    : encoding(encoding),
      seed(options.seed),
      threads(options.threads),
      smallest(smallest_in_training(encoding.features, category, given)),
      layout_(category),
      load_(load),
      options_(options),
      store_(store) {
  if (category.grid.neck) grid_requests_.emplace(*category.grid.neck, load);
  double examples = 0, originals = 0;
  for (int index = 0; index < static_cast<int>(given.size()); ++index) {
    JobPhoto photo{given[index], index, given[index].width, given[index].height, digest_of(given[index])};
    for (int b = 0; b < static_cast<int>(photo.boxes.size()); ++b) {
      LabelledBox& label = photo.boxes[b];
      if (!label.ignore && !fits(encoding.features, category, label.box, photo)) {
        label.ignore = true;
        if (photo.is_measured()) left_out.emplace_back(index, b);
      }
      photo.objects += !label.ignore;
    }
    if (photo.is_measured()) objects += photo.objects;
    examples += photo.objects;
    if (!photo.original) originals += photo.objects;
    if (!photo.group) photo.group = photo.original ? photo.original : photo.key;
    if (encoding.features == Features::kHog) shrink(photo);
    photos.push_back(std::move(photo));
  }
  if (objects < kFewestBoxes) {
    throw TooFewBoxes("only " + std::to_string(objects) +
                      " of its boxes are large and regular enough to learn from, and " +
                      std::to_string(kFewestBoxes) + " are needed");
  }
  cost_factor = static_cast<float>(std::pow(originals / examples, 0.3));
  shuffle_into_folds();
  fit_threads(category.name, working_bytes);
  store.begin_job();
}

// A large photo is halved for as long as the finest level in use keeps its full detail.
void Job::shrink(JobPhoto& photo) const {
  constexpr int kLeastPixels = 400 * 400;
  while (photo.width / 2 * (photo.height / 2) >= kLeastPixels &&
         request(photo).shape.first >= kTrainingInterval) {
    const int width = (photo.width + 1) / 2, height = (photo.height + 1) / 2;
    for (LabelledBox& label : photo.boxes) {
      label.box = stretch(label.box, static_cast<float>(width) / photo.width,
                          static_cast<float>(height) / photo.height);
    }
    photo.width = width;
    photo.height = height;
  }
}

void Job::shuffle_into_folds() {
  const auto rank = [&](const JobPhoto& photo) {
    return std::pair(Random(photo.key ^ Random(seed).next()).next(), photo.index);
  };
  std::sort(photos.begin(), photos.end(),
            [&](const JobPhoto& a, const JobPhoto& b) { return rank(a) < rank(b); });
  std::vector<JobPhoto> kinds[2];
  for (JobPhoto& photo : photos) kinds[photo.objects == 0].push_back(std::move(photo));
  folds = assign_folds(kinds);
  photos.clear();
  for (std::size_t i = 0; i < std::max(kinds[0].size(), kinds[1].size()); ++i) {
    for (auto& kind : kinds) {
      if (i < kind.size()) photos.push_back(std::move(kind[i]));
    }
  }
}

void Job::fit_threads(const std::string& name, std::size_t working_bytes) {
  std::size_t need = 1;
  for (const JobPhoto& photo : photos) {
    if (photo.original) continue;  // A copy is made from a reduced photo.
    // Measured: the pyramid, its bytes, the responses and the pictures come to under twice the pyramid.
    const std::size_t pyramid =
        encoding.features == Features::kHog ? 2 * sizeof(float) * request(photo).shape.floats() : 0;
    need = std::max(need, pyramid + std::size_t{8} * photo.original_width * photo.original_height);
  }
  need += Buffer::kPoolBytes;
  if (need > working_bytes) {
    throw Error("training '" + name + "' needs about " + std::to_string(need >> 20) +
                " MB for one photo, and " + std::to_string(working_bytes >> 20) +
                " MB can be spared; allow " + std::to_string((2 * (need - working_bytes) >> 20) + 1) +
                " MB more, or use smaller photos");
  }
  threads = static_cast<int>(std::min<std::size_t>(threads, working_bytes / need));
}

FeatureRequest Job::request(const JobPhoto& photo) const {
  if (grid_requests_) return (*grid_requests_)(photo, photo.index);
  const int first = first_level(layout_, photo.width, photo.height, kTrainingInterval, smallest);
  return {photo.key, {photo.width, photo.height, kTrainingInterval, first}, [this, &photo] {
            return load(photo);
          }};
}

LoadedPhoto Job::load(const JobPhoto& photo) const {
  LoadedPhoto loaded = load_(photo.index, std::max(photo.width, photo.height));
  if (encoding.features == Features::kHog) validate(loaded.image);
  return loaded;
}

PhotoFeatures Job::features_of(const JobPhoto& photo) const { return store_.get(request(photo)); }

void Job::each(const std::vector<int>& some, const std::function<void(int)>& visit) const {
  const auto caller = std::this_thread::get_id();
  std::atomic<int> finished{0};
  parallel_for(static_cast<int>(some.size()), threads, [&](int i) {
    visit(some[i]);
    const int count = ++finished;
    if (options_.progress && count % 8 < threads && std::this_thread::get_id() == caller) {
      options_.progress(std::min(1.0, (done_ + cost * count) / expected_));
    }
  });
  done_ += cost * some.size();
}

std::vector<int> Job::measured() const {
  return select(kEveryPhoto, [&](int photo) { return photos[photo].is_measured(); });
}

std::vector<int> Job::select(std::size_t limit, const std::function<bool(int)>& wanted) const {
  std::vector<int> chosen;
  for (int i = 0; i < static_cast<int>(photos.size()); ++i) {
    if ((wanted && !wanted(i)) || (photos[i].objects == 0 && limit == 0)) continue;
    limit -= photos[i].objects == 0;
    chosen.push_back(i);
  }
  return chosen;
}

}  // namespace partloop
