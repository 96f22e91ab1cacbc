#include "train/latent_svm.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/digest.hpp"
#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/suppress.hpp"
#include "train/plan.hpp"
#include "train/warp.hpp"

namespace partloop {
namespace {

constexpr double kRoughTolerance = 0.05, kFineTolerance = 0.02;
constexpr float kEasyMargin = 1.2f;
constexpr std::size_t kLargestBatch = 512;
constexpr Prior kUnknownOctave{0, 0.5f, 0.5f, 0};

template <class Items, class Unwanted>
void erase_if(Items& items, Unwanted unwanted) {
  items.erase(std::remove_if(items.begin(), items.end(), unwanted), items.end());
}

// HOG is zero in a flat region. Training photos may have none, but padding and overexposed skies are common.
Example flat_negative(const Encoding& encoding, const Category& category, int shape) {
  constexpr float kCost = 1;
  const Component& component = encoding.shape(category, shape);
  const Filter flat = zero_filter(2 * component.root.rows, 2 * component.root.cols, kHogChannels);
  WindowFeatures window_features;
  window_features.root = window_features.fine = cells_of(flat);
  window_features.prior = kUnknownOctave;
  const Placement at_anchors{0, std::vector<Move>(component.parts.size())};
  return encoding.encode(category, shape * encoding.sides(), window_features, at_anchors, -1, kCost);
}

}  // namespace

Query background_query(const JobPhoto& photo, float negative_iou) {
  Query query;
  for (const LabelledBox& label : photo.boxes) {
    if (label.ignore) {
      query.avoid.add(label.box, std::min(negative_iou, 0.2f), 0.5f);
    } else {
      query.avoid.add(label.box, negative_iou);
    }
  }
  return query;
}

LatentSvm::LatentSvm(const Job& job, Category category, std::size_t cache_bytes)
    : job_(job),
      recipe_(job.encoding.recipe),
      category_(std::move(category)),
      cache_bytes_(cache_bytes),
      samples_(job.photos.size()) {}

void LatentSvm::start_from_warped_boxes() {
  if (job_.encoding.features == Features::kHog) {
    for (const Warped& warped : warp_boxes(job_, category_)) {
      WindowFeatures window_features;
      window_features.root = warped.map.cells;
      window_features.prior = kUnknownOctave;
      const float cost = recipe_.positive_cost * job_.photos[warped.photo].boxes[warped.object].weight;
      samples_[warped.photo].push_back(
          {job_.encoding.encode(category_, warped.component, window_features, {}, 1, cost),
           {warped.component},
           warped.object});
    }
  } else {
    // Pooling already warps a grid's windows onto the root.
    const auto scanner = make_scanner(job_.encoding.features, category_);
    job_.each(job_.select(0), [&](int photo) {
      job_.search(*scanner, job_.photos[photo], [&](const Search& search) { relabel(search, photo, false); });
    });
  }
  solve_all(kRoughTolerance);
}

std::vector<bool> LatentSvm::start_from_memory() {
  const TrainingMemory& memory = category_.memory;
  std::unordered_map<std::uint64_t, int> by_digest;
  for (int photo = 0; photo < static_cast<int>(samples_.size()); ++photo)
    by_digest.emplace(job_.photos[photo].digest, photo);
  std::vector<bool> seen(samples_.size());
  for (const std::uint64_t known : memory.photos) {
    if (const auto found = by_digest.find(known); found != by_digest.end()) seen[found->second] = true;
  }
  for (const auto& negative : memory.hard_negatives) {
    if (const auto found = by_digest.find(memory.photos[negative.photo]); found != by_digest.end()) {
      samples_[found->second].push_back({{}, negative.window});
    }
  }
  rebuild();
  return seen;
}

void LatentSvm::add_parts() {
  for (int shape = 0; shape < job_.encoding.shapes(category_); ++shape) {
    job_.encoding.set_shape(category_, shape,
                            with_parts(job_.encoding, job_.encoding.shape(category_, shape)));
  }
  for (auto& samples : samples_)
    erase_if(samples, [](const Sample& sample) { return sample.object < 0 && sample.alpha == 0; });
  rebuild();
}

void LatentSvm::rebuild() {
  const auto scanner = make_scanner(job_.encoding.features, category_);
  const auto in_use = [&](int photo) { return job_.photos[photo].objects > 0 || !samples_[photo].empty(); };
  job_.each(job_.select(samples_.size(), in_use), [&](int index) {
    const JobPhoto& photo = job_.photos[index];
    job_.search(*scanner, photo, [&](const Search& search) {
      const Query background = background_query(photo, recipe_.negative_iou);
      for (const Sample& old : std::exchange(samples_[index], {})) {
        if (old.object >= 0 || !search.contains(old.window) || !background.admits(search.box(old.window)))
          continue;
        samples_[index].push_back(sample(search, old.window, -1, 0));
      }
      relabel(search, index, true);
    });
  });
  solve_all(kRoughTolerance);
}

void LatentSvm::pass(const std::vector<int>& photos, bool relabel_too, std::size_t batch) {
  // A batch's new examples may take up a quarter of the cache.
  const std::size_t per_photo = recipe_.negatives_per_photo * Encoding::length(category_.components[0]);
  const std::size_t largest = std::clamp<std::size_t>(cache_bytes_ / 4 / per_photo, 8, kLargestBatch);
  for (auto next = photos.begin(); next != photos.end(); batch *= 2) {
    batch = std::min(batch, largest);
    const std::size_t left = photos.end() - next;
    const std::vector<int> some(next, next + (left < batch * 3 / 2 ? left : batch));
    next += some.size();
    {
      const auto scanner = make_scanner(job_.encoding.features, category_);
      job_.each(some, [&](int photo) {
        job_.search(*scanner, job_.photos[photo], [&](const Search& search) {
          if (relabel_too) relabel(search, photo, true);
          mine(search, photo);
        });
      });
    }
    solve_all(kRoughTolerance);
  }
}

void LatentSvm::solve_finely() { solve_all(kFineTolerance); }

LatentSvm::Sample LatentSvm::sample(const Search& search, const Window& window, float label,
                                    float cost) const {
  const WindowFeatures window_features = search.features_under(window);
  const Placement placement = place(category_.components[window.component], category_.reach, window_features);
  std::vector<int> identity{window.component, window.level, window.x, window.y};
  for (const Move& move : placement.moves) identity.insert(identity.end(), {move.x, move.y});
  return {job_.encoding.encode(category_, window.component, window_features, placement, label, cost), window,
          -1, digest(identity.data(), identity.size() * sizeof(int))};
}

void LatentSvm::relabel(const Search& search, int photo, bool latent) {
  std::vector<Sample>& samples = samples_[photo];
  const auto& boxes = job_.photos[photo].boxes;
  std::vector<int> sample_of(boxes.size(), -1);
  for (int i = 0; i < static_cast<int>(samples.size()); ++i) {
    if (samples[i].object >= 0) sample_of[samples[i].object] = i;
  }
  for (int object = 0; object < static_cast<int>(boxes.size()); ++object) {
    check_interrupt();
    if (boxes[object].ignore) continue;
    const auto overlap = [&](const Window& window) { return iou(search.box(window), boxes[object].box); };
    auto windows = search.overlapping(boxes[object].box, recipe_.positive_iou);
    if (windows.empty()) windows = search.overlapping(boxes[object].box, 0.3f);
    if (windows.empty()) continue;
    float closest = 0;
    for (const Window& window : windows) closest = std::max(closest, overlap(window));
    const float needed = latent ? std::min(recipe_.positive_iou, 0.95f * closest) : closest;
    erase_if(windows, [&](const Window& window) { return overlap(window) < needed; });

    Sample positive = sample(search, search.best_of(std::move(windows)), 1,
                             job_.cost_factor * recipe_.positive_cost * boxes[object].weight);
    positive.object = object;
    if (sample_of[object] < 0) {
      samples.push_back(std::move(positive));
    } else {
      positive.alpha = samples[sample_of[object]].alpha;
      samples[sample_of[object]] = std::move(positive);
    }
  }
}

void LatentSvm::mine(const Search& search, int index) {
  const JobPhoto& photo = job_.photos[index];
  if (photo.background <= 0) return;
  Query query = background_query(photo, recipe_.negative_iou);
  query.threshold = -1;
  query.top = recipe_.negatives_per_photo + photo.objects;
  query.effort = Effort::kRough;
  query.smallest = job_.smallest;
  std::vector<Sample>& samples = samples_[index];
  std::unordered_set<std::uint64_t> known;
  for (const Sample& old : samples) known.insert(old.placement);
  for (const Window& window : distinct(search, search.scan(query), query.top, recipe_.mining_iou)) {
    Sample negative = sample(search, window, -1, 0);
    if (known.insert(negative.placement).second) samples.push_back(std::move(negative));
  }
}

Component LatentSvm::solve_shape(int shape, int skipped_fold, double tolerance,
                                 std::vector<Term>& terms) const {
  for (std::size_t photo = 0; photo < samples_.size(); ++photo) {
    for (const Sample& sample : samples_[photo]) {
      if (job_.encoding.shape_of(sample.window.component) == shape &&
          job_.photos[photo].fold != skipped_fold) {
        terms.push_back({&sample.example, sample.alpha});
      }
    }
  }
  const Component& old = job_.encoding.shape(category_, shape);
  const std::size_t count = terms.size();
  Example flat;
  if (job_.encoding.features == Features::kHog)
    terms.push_back({&(flat = flat_negative(job_.encoding, category_, shape))});
  Component solved = job_.encoding.decode(
      old, solve(terms, Encoding::length(old), job_.encoding.tail_prior(old), tolerance, job_.seed));
  terms.resize(count);
  // A component with no positives would score 0 everywhere, so its bias is lowered.
  if (std::none_of(terms.begin(), terms.end(), [](const Term& term) { return term.example->label > 0; }))
    solved.bias -= 2;
  return solved;
}

// Caps the total cost of each photo's negatives, which are highly correlated and would outweigh the
// positives.
void LatentSvm::balance_negative_costs() {
  for (std::size_t index = 0; index < samples_.size(); ++index) {
    const JobPhoto& photo = job_.photos[index];
    const float hard =
        std::count_if(samples_[index].begin(), samples_[index].end(),
                      [](const Sample& sample) { return sample.object < 0 && sample.margin < 1; });
    const float budget = recipe_.negatives_per_object * std::max(1, photo.objects);
    for (Sample& sample : samples_[index]) {
      if (sample.object < 0)
        sample.example.cost =
            job_.cost_factor * recipe_.negative_cost * photo.background * budget / std::max(hard, budget);
    }
  }
}

void LatentSvm::solve_all(double tolerance) {
  balance_negative_costs();
  const int shapes = job_.encoding.shapes(category_);
  std::vector<std::vector<Term>> terms(shapes);
  parallel_for(shapes, job_.threads, [&](int shape) {
    job_.encoding.set_shape(category_, shape, solve_shape(shape, -1, tolerance, terms[shape]));
  });
  std::vector<std::size_t> next(shapes);
  for (auto& samples : samples_) {
    for (Sample& sample : samples) {
      const int shape = job_.encoding.shape_of(sample.window.component);
      const Term& term = terms[shape][next[shape]++];
      sample.alpha = term.alpha;
      sample.margin = term.margin;
    }
  }
  drop_easy_negatives();
}

void LatentSvm::drop_easy_negatives() {
  std::vector<std::pair<float, std::size_t>> negatives;
  std::size_t bytes = 0;
  for (const auto& samples : samples_) {
    for (const Sample& sample : samples) {
      const std::size_t size = sample.example.bytes.size() + sizeof sample;
      if (sample.object >= 0) {
        bytes += size;
      } else {
        negatives.emplace_back(sample.margin, size);
      }
    }
  }
  std::sort(negatives.begin(), negatives.end());
  // Negatives just outside the margin are kept: they may violate it once the weights move or a fold is left
  // out.
  float easy = kEasyMargin;
  const std::size_t room = std::max(cache_bytes_ / 2, bytes + cache_bytes_ / 8);
  for (const auto& [margin, size] : negatives) {
    if ((bytes += size) > room) easy = std::min(easy, margin);
  }
  for (auto& samples : samples_)
    erase_if(samples, [&](const Sample& sample) { return sample.object < 0 && sample.margin >= easy; });
}

Category LatentSvm::without_fold(int fold) const {
  Category category = category_;
  for (int shape = 0; shape < job_.encoding.shapes(category); ++shape) {
    std::vector<Term> terms;
    job_.encoding.set_shape(category, shape, solve_shape(shape, fold, kFineTolerance, terms));
  }
  return category;
}

bool LatentSvm::has_support(int photo) const {
  return std::any_of(samples_[photo].begin(), samples_[photo].end(),
                     [](const Sample& sample) { return sample.alpha > 0; });
}

TrainingMemory LatentSvm::memory() const {
  TrainingMemory memory;
  for (int photo = 0; photo < static_cast<int>(samples_.size()); ++photo) {
    memory.photos.push_back(job_.photos[photo].digest);
    for (const Sample& sample : samples_[photo]) {
      if (sample.object < 0 && sample.margin < 1.05f) memory.hard_negatives.push_back({photo, sample.window});
    }
  }
  return memory;
}

}  // namespace partloop
