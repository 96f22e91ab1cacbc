#include "detect/pyramid_search.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "base/tune.hpp"
#include "detect/cascade.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

// Built on first use, without a lock that a fork could leave held.
class LazyBank {
 public:
  void add(const Filter& filter) { filters_.push_back(cells_of(filter)); }
  int size() const { return static_cast<int>(filters_.size()); }
  ~LazyBank() { delete bank_.load(); }

  const FilterBank& get() const {
    if (const FilterBank* ready = bank_.load()) return *ready;
    auto built = std::make_unique<const FilterBank>(filters_);
    const FilterBank* other = nullptr;
    return bank_.compare_exchange_strong(other, built.get()) ? *built.release() : *other;
  }

 private:
  std::vector<Cells> filters_;
  mutable std::atomic<const FilterBank*> bank_{nullptr};
};

class PyramidScanner : public Scanner {
 public:
  explicit PyramidScanner(const Category& category) : category(category) {
    for (const Component& component : category.components) {
      first_part.push_back(parts.size());
      roots.add(component.root);
      for (const Part& part : component.parts) parts.add(part.filter);
      sketch_filters.push_back(sketch(component));
      part_guesses.push_back(guesses(component));
    }
    for (const Filter& filter : sketch_filters) sketches.add(filter);
  }

  std::unique_ptr<Search> open(const Scene& scene) const override;

  const Category& category;
  std::vector<int> first_part;
  std::vector<Filter> sketch_filters;
  std::vector<std::vector<Part>> part_guesses;
  LazyBank roots, parts, sketches;
};

class PyramidSearch : public Search {
 public:
  PyramidSearch(const PyramidScanner& scanner, const Scene& scene)
      : Search(scanner.category, scene),
        scanner_(scanner),
        components_(static_cast<int>(category.components.size())),
        begin_(first_root_level(0)),
        end_(std::max(begin_, scene.pyramid.end())) {
    for (int level = begin_; level < end_; ++level) {
      for (int c = 0; c < components_; ++c) levels_.emplace_back(category, scene.pyramid, level, c);
    }
  }

  std::vector<Window> scan(const Query& query) const override {
    const int begin = first_root_level(query.smallest), count = std::max(0, end_ - begin);
    std::vector<std::vector<ScoreMap>> sketched(count);
    std::vector<std::vector<float>> stage_floors;
    float threshold = query.threshold;
    if (query.effort != Effort::kFull && scanner_.parts.size() > 0) {
      parallel_for(count, query.threads,
                   [&](int i) { sketched[i] = score_roots(scanner_.sketches, begin + i); });
      const auto probes = take_probes(sketched, begin, query);
      threshold = std::max(threshold, score_of_last_needed(probes, query.top));
      stage_floors =
          floors(category, probes, threshold, query.effort == Effort::kRough ? TUNE(ZROUGH, 1) : TUNE(Z, 3));
    }

    std::vector<std::vector<Window>> found(count);
    parallel_for(count, query.threads, [&](int i) {
      auto pruned =
          stage_floors.empty() ? std::nullopt : scan_pruned(begin + i, sketched[i], stage_floors, query);
      found[i] = pruned ? std::move(*pruned) : scan_in_full(begin + i, threshold, query);
    });
    std::vector<Window> all;
    for (const auto& some : found) all.insert(all.end(), some.begin(), some.end());
    return all;
  }

  std::vector<Window> overlapping(const Box& target, float min_iou) const override {
    std::vector<Window> found;
    for (int level = begin_; level < end_; ++level) {
      for (int c = 0; c < components_; ++c) {
        const LevelSearch& search = at(level, c);
        const Rect& area = search.windows;
        if (search.frame(0, 0).area() < min_iou * target.area()) continue;
        for (int y = area.y; y < area.y + area.rows; ++y) {
          const Box strip = search.frame(0, y);
          if (shared_length(strip.y1, strip.y2, target.y1, target.y2) < min_iou * target.height()) continue;
          for (int x = area.x; x < area.x + area.cols; ++x) {
            const Window window{c, level, x, y};
            // A window may hang over the photo's edge, but most of it must be on the object.
            if (iou(box(window), target) >= min_iou && iou(search.frame(x, y), target) >= 0.7f * min_iou) {
              found.push_back(window);
            }
          }
        }
      }
    }
    return found;
  }

  Window best_of(std::vector<Window> windows) const override {
    Window best{0, 0, 0, 0, kNoThreshold};
    Buffer scratch;
    for (auto first = windows.begin(); first != windows.end();) {
      const auto last = std::find_if(first, windows.end(), [&](const Window& window) {
        return window.level != first->level || window.component != first->component;
      });
      const LevelSearch& search = at(first->level, first->component);
      std::vector<Window> run(first, last);
      for (Window& window : run) {
        window.score = search.bias() + search.response(search.component.root, window.x, window.y, scratch);
      }
      for (const Part& part : search.component.parts) search.add_part(part, run);
      for (const Window& window : run) {
        if (!(window.score <= best.score)) best = window;
      }
      first = last;
    }
    return best;
  }

  bool holds(const Window& window) const override {
    if (window.level < begin_ || window.level >= end_) return false;
    const Rect& area = at(window.level, window.component).windows;
    return window.x >= area.x && window.x < area.x + area.cols && window.y >= area.y &&
           window.y < area.y + area.rows;
  }

  Box box(const Window& window) const override {
    return clip(at(window.level, window.component).frame(window.x, window.y), scene.width, scene.height);
  }

  Site site(const Window& window) const override {
    const LevelSearch& search = at(window.level, window.component);
    const Filter& root = search.component.root;
    Site site;
    site.root = view_cells(search.coarse, {window.x, window.y, root.cols, root.rows}, site.root_memory);
    site.fine = search.fine;
    site.fine_x = LevelSearch::fine_position(window.x);
    site.fine_y = LevelSearch::fine_position(window.y);
    site.bounds = search.bounds;
    site.frame = search.frame(window.x, window.y);
    site.prior = search.prior();
    return site;
  }

 private:
  const LevelSearch& at(int level, int component) const {
    return levels_[(level - begin_) * components_ + component];
  }

  int first_root_level(float smallest) const {
    const PyramidShape& shape = scene.pyramid.shape();
    return shape.interval +
           std::max(shape.first, first_level(category, scene.width, scene.height, shape.interval, smallest));
  }

  std::vector<ScoreMap> score_roots(const LazyBank& bank, int level) const {
    const auto responses = bank.get().correlate(scene.pyramid[level], overhang(category));
    std::vector<ScoreMap> maps;
    for (int c = 0; c < components_; ++c) maps.push_back(at(level, c).score_roots(responses, c));
    return maps;
  }

  // Calls `use` on each admitted window that reaches `floor`, which `use` may raise.
  template <class Use>
  void each_above(int level, int component, const ScoreMap& scores, const float& floor, const Query& query,
                  Use use) const {
    const Rect& area = at(level, component).windows;
    for (int y = 0; y < area.rows; ++y) {
      for (int x = 0; x < area.cols; ++x) {
        if (!(scores.at(x, y) >= floor)) continue;
        const Window window{component, level, area.x + x, area.y + y, scores.at(x, y)};
        if (query.admits(box(window))) use(window);
      }
    }
  }

  std::vector<Window> scan_in_full(int level, float threshold, const Query& query) const {
    const auto scores = score_roots(scanner_.roots, level);
    if (scanner_.parts.size() > 0) {
      const auto responses = scanner_.parts.get().correlate(at(level, 0).fine, overhang(category));
      for (int c = 0; c < components_; ++c)
        at(level, c).add_parts(responses, scanner_.first_part[c], scores[c]);
    }
    std::vector<Window> found;
    for (int c = 0; c < components_; ++c) {
      each_above(level, c, scores[c], threshold, query,
                 [&](const Window& window) { found.push_back(window); });
    }
    return found;
  }

  // Nothing, if so many windows pass the first floor that scoring them all at once is cheaper.
  std::optional<std::vector<Window>> scan_pruned(int level, const std::vector<ScoreMap>& sketched,
                                                 const std::vector<std::vector<float>>& stage_floors,
                                                 const Query& query) const {
    std::vector<std::vector<Window>> hopeful(components_);
    std::size_t count = 0;
    for (int c = 0; c < components_; ++c) {
      each_above(level, c, sketched[c], stage_floors[c][0], query,
                 [&](const Window& window) { hopeful[c].push_back(window); });
      count += hopeful[c].size();
    }
    const Cells& coarse = scene.pyramid[level];
    if (count > TUNE(DENSE, 0.04f) * components_ * (coarse.rows + 5) * (coarse.cols + 5)) return std::nullopt;
    std::vector<Window> found;
    for (int c = 0; c < components_; ++c) {
      complete(at(level, c), scanner_.part_guesses[c], stage_floors[c], hopeful[c]);
      found.insert(found.end(), hopeful[c].begin(), hopeful[c].end());
    }
    return found;
  }

  // Each component's best sketched window in each of a few runs of levels, scored in full.
  std::vector<Probe> take_probes(const std::vector<std::vector<ScoreMap>>& sketched, int begin,
                                 const Query& query) const {
    const int count = static_cast<int>(sketched.size());
    const int runs = std::min(count, std::max(4, static_cast<int>(TUNE(PROBES, 36)) / components_));
    std::vector<Probe> probes(runs * components_);
    parallel_for(runs * components_, query.threads, [&](int item) {
      const int run = item / components_, c = item % components_;
      Window best{c, 0, 0, 0, kNoThreshold};
      for (int i = run * count / runs; i < (run + 1) * count / runs; ++i) {
        each_above(begin + i, c, sketched[i][c], best.score, query,
                   [&](const Window& window) { best = window; });
      }
      if (best.score > kNoThreshold) probes[item] = probe(at(best.level, c), scanner_.part_guesses[c], best);
    });
    const auto unusable = [](const Probe& probe) {
      return probe.stages.empty() || !std::isfinite(probe.window.score);
    };
    probes.erase(std::remove_if(probes.begin(), probes.end(), unusable), probes.end());
    return probes;
  }

  // If `top` distinct probes reach a score, nothing below it is needed.
  float score_of_last_needed(const std::vector<Probe>& probes, int top) const {
    std::vector<Window> windows;
    for (const Probe& probe : probes) windows.push_back(probe.window);
    windows = distinct(*this, std::move(windows), top, category.max_iou, category.max_cover);
    constexpr float kRounding = 1e-3f;
    return top > 0 && static_cast<int>(windows.size()) == top ? windows.back().score - kRounding
                                                              : kNoThreshold;
  }

  const PyramidScanner& scanner_;
  int components_, begin_, end_;
  std::vector<LevelSearch> levels_;
};

std::unique_ptr<Search> PyramidScanner::open(const Scene& scene) const {
  return std::make_unique<PyramidSearch>(*this, scene);
}

}  // namespace

std::unique_ptr<Scanner> make_pyramid_scanner(const Category& category) {
  return std::make_unique<PyramidScanner>(category);
}

int first_level(const Category& category, int width, int height, int interval, float smallest) {
  int root_cells = 1;
  for (const Component& component : category.components) {
    root_cells = std::max(root_cells, component.root.rows * component.root.cols);
  }
  // At this level, the root has 8-pixel cells.
  const double magnification = smallest * std::sqrt(static_cast<double>(width) * height / root_cells) / 8;
  return static_cast<int>(
      std::floor(interval * std::max<double>(-category.pyramid.magnify, std::log2(magnification))));
}

}  // namespace partloop
