#include "detect/pyramid_search.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/level_search.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

struct CoarsePass {
  float octaves;  ///< Between the levels that are scored in full.
  /// The most that a score is taken to rise on a neighbouring level: max(of_norm * norm(w), of_margin).
  float of_norm, of_margin;

  float slack(float norm) const { return std::max(of_norm * norm, of_margin); }
};
constexpr CoarsePass kCoarsePass{0.3f, 0.3f, 0.2f}, kRoughCoarsePass{0.6f, 0.1f, 0};

std::vector<Cells> roots_of(const Category& category) {
  std::vector<Cells> filters;
  for (const Component& component : category.components) filters.push_back(cells_of(component.root));
  return filters;
}

std::vector<Cells> parts_of(const Category& category) {
  std::vector<Cells> filters;
  for (const Component& component : category.components) {
    for (const Part& part : component.parts) filters.push_back(cells_of(part.filter));
  }
  return filters;
}

class PyramidScanner : public Scanner {
 public:
  explicit PyramidScanner(const Category& category) : category(category) {
    for (const Component& component : category.components) {
      float squares = dot(component.root, cells_of(component.root));
      for (const Part& part : component.parts) squares += dot(part.filter, cells_of(part.filter));
      norms.push_back(std::sqrt(squares));
      largest_norm = std::max(largest_norm, norms.back());
    }
  }

  std::unique_ptr<Search> open(const PhotoFeatures& features) const override;

  struct Banks {
    FilterBank roots, parts;
  };
  /// Built on first use: a model that is only saved, combined or scored at a few windows needs no spectra.
  const Banks& banks() const {
    const std::lock_guard lock(mutex_);
    if (!banks_) banks_ = Banks{FilterBank(roots_of(category)), FilterBank(parts_of(category))};
    return *banks_;
  }

  const Category& category;
  /// The L2 norm of each component's weights, which bounds how fast its score changes with the features.
  std::vector<float> norms;
  float largest_norm = 0;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Banks> banks_;
};

template <class T>
std::vector<T> joined(std::vector<std::vector<T>> lists) {
  std::vector<T> all;
  for (auto& list : lists) {
    all.insert(all.end(), list.begin(), list.end());
    list = {};
  }
  return all;
}

class PyramidSearch : public Search {
 public:
  PyramidSearch(const PyramidScanner& scanner, const PhotoFeatures& features)
      : Search(scanner.category, features),
        scanner_(scanner),
        components_(static_cast<int>(category.components.size())),
        begin_(first_root_level(0)),
        end_(std::max(begin_, features.pyramid.end())) {
    for (int level = begin_; level < end_; ++level) {
      for (int c = 0; c < components_; ++c) levels_.emplace_back(category, features.pyramid, level, c);
    }
  }

  std::vector<Window> scan(const Query& query) const override {
    const int begin = first_root_level(query.smallest);
    const CoarsePass& plan = query.effort == Effort::kRough ? kRoughCoarsePass : kCoarsePass;
    const int interval = features.pyramid.shape().interval;
    const int stride =
        query.effort == Effort::kFull ? 1 : std::max<int>(1, std::lround(plan.octaves * interval));
    const float widest = stride == 1 ? 0 : plan.slack(scanner_.largest_norm);

    // Each kind of component has the coarse levels that it would have alone.
    const int with_parts = std::min(end_, finest_level(query.smallest) + interval);
    std::vector<int> coarse_levels;
    for (const auto& [from, to] : {std::pair(begin, with_parts), std::pair(with_parts, end_)}) {
      for (int level = from; level < to; level += stride)
        coarse_levels.push_back(std::min(level + stride / 2, to - 1));
    }
    std::vector<std::vector<Window>> found(coarse_levels.size());
    parallel_for(static_cast<int>(coarse_levels.size()), query.threads,
                 [&](int i) { found[i] = scan_level(coarse_levels[i], query.threshold - widest, query); });
    std::vector<Window> windows = joined(std::move(found));
    if (stride == 1) return windows;

    const auto peaks = distinct(*this, above(windows, query.threshold), query.top > 0 ? query.top : kMaxPeaks,
                                category.max_iou, category.max_cover);
    // Once there are enough distinct windows, none below the last is needed.
    const float threshold =
        query.top > 0 && static_cast<int>(peaks.size()) == query.top ? peaks.back().score : query.threshold;
    const auto candidates =
        select_candidates(windows, peaks, threshold, plan, stride, query.smallest, coarse_levels);
    found.assign(candidates.size(), {});
    parallel_for(static_cast<int>(candidates.size()), query.threads,
                 [&](int i) { found[i] = score_candidates(begin + i, candidates[i], threshold, query); });
    found.push_back(above(windows, std::max(query.threshold, threshold - widest)));
    return joined(std::move(found));
  }

  float scan_error() const override { return FilterBank::kError * scanner_.largest_norm; }

  std::vector<Window> overlapping(const Box& target, float min_iou) const override {
    // A window may hang over the photo's edge, but before clipping it must still reach this share of
    // `min_iou`.
    constexpr float kUnclippedShare = 0.7f;
    std::vector<Window> found;
    for (int level = begin_; level < end_; ++level) {
      for (int c = 0; c < components_; ++c) {
        const LevelSearch& search = at(level, c);
        const float ratio = search.object(0, 0).area() / target.area();
        if (ratio < min_iou || kUnclippedShare * min_iou * ratio > 1) continue;
        const Rect area = search.windows_touching(target);
        for (int y = area.y; y < area.y + area.rows; ++y) {
          const Box strip = search.object(0, y);
          if (shared_length(strip.y1, strip.y2, target.y1, target.y2) < min_iou * target.height()) continue;
          for (int x = area.x; x < area.x + area.cols; ++x) {
            const Window window{c, level, x, y};
            if (iou(box(window), target) >= min_iou &&
                iou(search.object(x, y), target) >= kUnclippedShare * min_iou) {
              found.push_back(window);
            }
          }
        }
      }
    }
    return found;
  }

  Window best_of(std::vector<Window> windows) const override {
    score(windows);
    return BestFirst(std::move(windows)).pop();
  }

  bool contains(const Window& window) const override {
    if (window.level < begin_ || window.level >= end_) return false;
    const Rect& area = at(window.level, window.component).windows;
    return window.x >= area.x && window.x < area.x + area.cols && window.y >= area.y &&
           window.y < area.y + area.rows;
  }

  Box box(const Window& window) const override {
    return clip(at(window.level, window.component).object(window.x, window.y), features.width,
                features.height);
  }

  WindowFeatures features_under(const Window& window) const override {
    const LevelSearch& search = at(window.level, window.component);
    const Filter& root = search.component.root;
    WindowFeatures window_features;
    window_features.root =
        view_cells(search.coarse, {window.x, window.y, root.cols, root.rows}, window_features.root_memory);
    window_features.fine = search.fine;
    window_features.fine_x = LevelSearch::fine_position(window.x);
    window_features.fine_y = LevelSearch::fine_position(window.y);
    window_features.bounds = search.bounds;
    window_features.frame = search.frame(window.x, window.y);
    window_features.prior = search.prior();
    return window_features;
  }

 private:
  const LevelSearch& at(int level, int component) const {
    return levels_[(level - begin_) * components_ + component];
  }

  int finest_level(float smallest) const {
    const PyramidShape& shape = features.pyramid.shape();
    return std::max(shape.first,
                    first_level(category, features.width, features.height, shape.interval, smallest));
  }

  // Parts lie an octave below their root, so only the components for small objects start at the finest level.
  int first_root_level(const Component& component, float smallest) const {
    return finest_level(smallest) + (component.max_size > 0 ? 0 : features.pyramid.shape().interval);
  }

  int first_root_level(float smallest) const {
    int first = std::numeric_limits<int>::max();
    for (const Component& component : category.components)
      first = std::min(first, first_root_level(component, smallest));
    return first;
  }

  static std::vector<Window> above(const std::vector<Window>& windows, float threshold) {
    std::vector<Window> kept;
    std::copy_if(windows.begin(), windows.end(), std::back_inserter(kept),
                 [&](const Window& window) { return window.score >= threshold; });
    return kept;
  }

  // Scores every window of a level, in the frequency domain.
  std::vector<Window> scan_level(int level, float threshold, const Query& query) const {
    const auto& banks = scanner_.banks();
    std::optional<FilterBank::Responses> roots;
    FilterBank::Responses parts;
    bool has_parts = false;
    std::vector<Window> found;
    for (int c = 0, first_part = 0; c < components_; first_part += category.components[c++].parts.size()) {
      const LevelSearch& search = at(level, c);
      const Rect& area = search.windows;
      if (area.rows == 0 || level < first_root_level(search.component, query.smallest)) continue;
      if (!roots) roots = banks.roots.correlate(search.coarse, overhang(category));
      if (!search.component.parts.empty() && !std::exchange(has_parts, true))
        parts = banks.parts.correlate(search.fine, overhang(category));
      const ScoreMap scores = search.score_all(*roots, c, parts, first_part);
      for (int y = 0; y < area.rows; ++y) {
        for (int x = 0; x < area.cols; ++x) {
          if (!(scores.at(x, y) >= threshold)) continue;
          const Window window{c, level, area.x + x, area.y + y, scores.at(x, y)};
          if (query.avoid.empty() || query.admits(box(window))) found.push_back(window);
        }
      }
    }
    return found;
  }

  // For each level from `begin`, the neighbours of coarse-pass windows whose upper bound reaches the
  // threshold.
  std::vector<std::vector<Window>> select_candidates(const std::vector<Window>& coarse_windows,
                                                     const std::vector<Window>& peaks, float threshold,
                                                     const CoarsePass& plan, int stride, float smallest,
                                                     const std::vector<int>& coarse_levels) const {
    const int begin = first_root_level(smallest);
    std::vector<std::vector<Window>> candidates(std::max(0, end_ - begin));
    BoxIndex peak_boxes;
    for (const Window& peak : peaks) peak_boxes.add(box(peak));
    for (const Window& coarse : coarse_windows) {
      const float upper_bound = coarse.score + plan.slack(scanner_.norms[coarse.component]);
      if (upper_bound < threshold) continue;
      const Box own = box(coarse), frame = at(coarse.level, coarse.component).frame(coarse.x, coarse.y);
      const auto suppresses_it = [&](int i) {
        return peaks[i].score > upper_bound &&
               surely_suppresses(category, Effort::kDefault, peak_boxes[i], own);
      };
      if (peak_boxes.any_overlapping(own, std::min(category.max_iou, category.max_cover), suppresses_it))
        continue;
      const int first = first_root_level(category.components[coarse.component], smallest);
      for (int level = std::max(first, coarse.level - stride / 2);
           level <= std::min(end_ - 1, coarse.level + stride / 2); ++level) {
        if (std::binary_search(coarse_levels.begin(), coarse_levels.end(), level)) continue;
        const Rect near = at(level, coarse.component).windows_around(frame);
        for (int i = 0; i < near.rows * near.cols; ++i) {
          candidates[level - begin].push_back(
              {coarse.component, level, near.x + i % near.cols, near.y + i / near.cols});
        }
      }
    }
    return candidates;
  }

  std::vector<Window> score_candidates(int level, std::vector<Window> windows, float threshold,
                                       const Query& query) const {
    const auto place = [](const Window& window) { return std::tie(window.component, window.y, window.x); };
    std::sort(windows.begin(), windows.end(),
              [&](const Window& a, const Window& b) { return place(a) < place(b); });
    windows.erase(std::unique(windows.begin(), windows.end(),
                              [&](const Window& a, const Window& b) { return place(a) == place(b); }),
                  windows.end());
    windows.erase(std::remove_if(windows.begin(), windows.end(),
                                 [&](const Window& window) { return !query.admits(box(window)); }),
                  windows.end());
    // Scoring one window directly costs as much as 80 windows in the frequency domain.
    const Cells& cells = features.pyramid[level];
    if (80 * windows.size() > static_cast<std::size_t>(components_) * (cells.rows + 8) * (cells.cols + 8)) {
      return scan_level(level, threshold, query);
    }
    score(windows);
    return above(windows, threshold);
  }

  // Consecutive windows of one level and component share their parts' responses.
  void score(std::vector<Window>& windows) const {
    for (Window *first = windows.data(), *end = first + windows.size(); first != end;) {
      Window* last = std::find_if(first, end, [&](const Window& window) {
        return window.level != first->level || window.component != first->component;
      });
      at(first->level, first->component).score_some(first, last);
      first = last;
    }
  }

  static constexpr int kMaxPeaks = 256;

  const PyramidScanner& scanner_;
  int components_, begin_, end_;
  std::vector<LevelSearch> levels_;
};

std::unique_ptr<Search> PyramidScanner::open(const PhotoFeatures& features) const {
  return std::make_unique<PyramidSearch>(*this, features);
}

}  // namespace

std::unique_ptr<Scanner> make_pyramid_scanner(const Category& category) {
  return std::make_unique<PyramidScanner>(category);
}

int first_level(const Category& category, int width, int height, int interval, float smallest) {
  int root_cells = 1;
  for (const Component& component : category.components) {
    root_cells = std::max(root_cells, (component.root.rows - 2 * category.pyramid.ring) *
                                          (component.root.cols - 2 * category.pyramid.ring));
  }
  // At this level, the root has 8-pixel cells.
  const double magnification = smallest * std::sqrt(static_cast<double>(width) * height / root_cells) / 8;
  return static_cast<int>(
      std::floor(interval * std::max<double>(-category.pyramid.magnify, std::log2(magnification))));
}

}  // namespace partloop
