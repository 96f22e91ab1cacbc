#include "detect/pyramid_search.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/level_search.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

struct Scouting {
  float octaves;  ///< Between the levels that are scored in full.
  /// What a window may gain on a neighbouring level: a share of its component's norm, or of the SVM's margin.
  float of_norm, of_margin;

  float slack(float norm) const { return std::max(of_norm * norm, of_margin); }
};
constexpr Scouting kScouting{0.3f, 0.3f, 0.2f}, kRoughScouting{0.6f, 0.1f, 0};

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
  explicit PyramidScanner(const Category& category)
      : category(category), roots(roots_of(category)), parts(parts_of(category)) {
    for (const Component& component : category.components) {
      float squares = dot(component.root, cells_of(component.root));
      for (const Part& part : component.parts) squares += dot(part.filter, cells_of(part.filter));
      norms.push_back(std::sqrt(squares));
    }
  }

  std::unique_ptr<Search> open(const Scene& scene) const override;

  const Category& category;
  const FilterBank roots, parts;
  /// Of each component's weights. HOG has a fixed scale, so this says how fast its score can change.
  std::vector<float> norms;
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
    const int begin = first_root_level(query.smallest);
    const Scouting& plan = query.effort == Effort::kRough ? kRoughScouting : kScouting;
    const int interval = scene.pyramid.shape().interval;
    const int stride =
        query.effort == Effort::kFull ? 1 : std::max<int>(1, std::lround(plan.octaves * interval));
    const float widest =
        stride == 1 ? 0 : plan.slack(*std::max_element(scanner_.norms.begin(), scanner_.norms.end()));

    std::vector<int> scouted;
    for (int level = begin; level < end_; level += stride)
      scouted.push_back(std::min(level + stride / 2, end_ - 1));
    std::vector<std::vector<Window>> found(scouted.size());
    parallel_for(static_cast<int>(scouted.size()), query.threads,
                 [&](int i) { found[i] = scan_level(scouted[i], query.threshold - widest, query); });
    std::vector<Window> windows = joined(std::move(found));
    if (stride == 1) return windows;

    const auto leaders =
        distinct(*this, above(windows, query.threshold), query.top > 0 ? query.top : kMostLeaders,
                 category.max_iou, category.max_cover);
    // Once there are enough distinct windows, none below the last is needed.
    const float threshold = query.top > 0 && static_cast<int>(leaders.size()) == query.top
                                ? leaders.back().score
                                : query.threshold;
    const auto nominees = nominate(windows, leaders, threshold, plan, stride, begin, scouted);
    found.assign(nominees.size(), {});
    parallel_for(static_cast<int>(nominees.size()), query.threads,
                 [&](int i) { found[i] = score_nominees(begin + i, nominees[i], threshold, query); });
    found.push_back(above(windows, std::max(query.threshold, threshold - widest)));
    return joined(std::move(found));
  }

  std::vector<Window> overlapping(const Box& target, float min_iou) const override {
    std::vector<Window> found;
    for (int level = begin_; level < end_; ++level) {
      for (int c = 0; c < components_; ++c) {
        const LevelSearch& search = at(level, c);
        const Rect& area = search.windows;
        if (search.object(0, 0).area() < min_iou * target.area()) continue;
        for (int y = area.y; y < area.y + area.rows; ++y) {
          const Box strip = search.object(0, y);
          if (shared_length(strip.y1, strip.y2, target.y1, target.y2) < min_iou * target.height()) continue;
          for (int x = area.x; x < area.x + area.cols; ++x) {
            const Window window{c, level, x, y};
            // A window may hang over the photo's edge, but most of it must be on the object.
            if (iou(box(window), target) >= min_iou && iou(search.object(x, y), target) >= 0.7f * min_iou) {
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

  bool holds(const Window& window) const override {
    if (window.level < begin_ || window.level >= end_) return false;
    const Rect& area = at(window.level, window.component).windows;
    return window.x >= area.x && window.x < area.x + area.cols && window.y >= area.y &&
           window.y < area.y + area.rows;
  }

  Box box(const Window& window) const override {
    return clip(at(window.level, window.component).object(window.x, window.y), scene.width, scene.height);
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

  static std::vector<Window> above(const std::vector<Window>& windows, float threshold) {
    std::vector<Window> kept;
    std::copy_if(windows.begin(), windows.end(), std::back_inserter(kept),
                 [&](const Window& window) { return window.score >= threshold; });
    return kept;
  }

  // Scores every window of a level, in the frequency domain.
  std::vector<Window> scan_level(int level, float threshold, const Query& query) const {
    const auto roots = scanner_.roots.correlate(scene.pyramid[level], overhang(category));
    const auto parts = scanner_.parts.correlate(at(level, 0).fine, overhang(category));
    std::vector<Window> found;
    for (int c = 0, first_part = 0; c < components_; first_part += category.components[c++].parts.size()) {
      const Rect& area = at(level, c).windows;
      const ScoreMap scores = at(level, c).score_all(roots, c, parts, first_part);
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

  // For each level from `begin`, the windows next to scouted ones that could gain enough to matter.
  std::vector<std::vector<Window>> nominate(const std::vector<Window>& scouts,
                                            const std::vector<Window>& leaders, float threshold,
                                            const Scouting& plan, int stride, int begin,
                                            const std::vector<int>& scouted) const {
    std::vector<std::vector<Window>> nominees(std::max(0, end_ - begin));
    std::vector<Box> leader_boxes;
    for (const Window& leader : leaders) leader_boxes.push_back(box(leader));
    for (const Window& scout : scouts) {
      const float hope = scout.score + plan.slack(scanner_.norms[scout.component]);
      if (hope < threshold) continue;
      const Box own = box(scout), frame = at(scout.level, scout.component).frame(scout.x, scout.y);
      bool beaten = false;
      for (std::size_t i = 0; i < leaders.size() && leaders[i].score > hope && !beaten; ++i) {
        beaten = surely_suppresses(category, Effort::kDefault, leader_boxes[i], own);
      }
      for (int level = std::max(begin, scout.level - stride / 2);
           !beaten && level <= std::min(end_ - 1, scout.level + stride / 2); ++level) {
        if (std::binary_search(scouted.begin(), scouted.end(), level)) continue;
        const Rect near = at(level, scout.component).windows_around(frame);
        for (int i = 0; i < near.rows * near.cols; ++i) {
          nominees[level - begin].push_back(
              {scout.component, level, near.x + i % near.cols, near.y + i / near.cols});
        }
      }
    }
    return nominees;
  }

  std::vector<Window> score_nominees(int level, std::vector<Window> windows, float threshold,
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
    // A window on its own costs about as much as 80 do in a whole level.
    const Cells& cells = scene.pyramid[level];
    if (80 * windows.size() > static_cast<std::size_t>(components_) * (cells.rows + 8) * (cells.cols + 8)) {
      return scan_level(level, threshold, query);
    }
    score(windows);
    return above(windows, threshold);
  }

  // Windows of one level and component share work if they stand together.
  void score(std::vector<Window>& windows) const {
    for (Window *first = windows.data(), *end = first + windows.size(); first != end;) {
      Window* last = std::find_if(first, end, [&](const Window& window) {
        return window.level != first->level || window.component != first->component;
      });
      at(first->level, first->component).score_some(first, last);
      first = last;
    }
  }

  static constexpr int kMostLeaders = 256;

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
    root_cells = std::max(root_cells, (component.root.rows - 2 * category.pyramid.ring) *
                                          (component.root.cols - 2 * category.pyramid.ring));
  }
  // At this level, the root has 8-pixel cells.
  const double magnification = smallest * std::sqrt(static_cast<double>(width) * height / root_cells) / 8;
  return static_cast<int>(
      std::floor(interval * std::max<double>(-category.pyramid.magnify, std::log2(magnification))));
}

}  // namespace partloop
