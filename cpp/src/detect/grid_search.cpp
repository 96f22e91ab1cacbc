#include "detect/grid_search.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/matrix.kernel.hpp"
#include "base/parallel.hpp"
#include "detect/grid_constants.hpp"
#include "detect/suppress.hpp"
#include "features/grid.hpp"

namespace partloop {
namespace {

// The sides that windows can have along one axis, in patches: each length, longest first, at even steps.
struct Spans {
  struct Length {
    float patches;
    int begin, end;
  };
  std::vector<Length> lengths;
  std::vector<float> from, to;

  Spans(int patches, float shortest) {
    for (float length = patches; length >= shortest; length /= kLengthRatio) {
      const int steps =
          static_cast<int>(std::ceil((patches - length) / std::max(kFinestStep, length / kStepsPerLength)));
      lengths.push_back({length, size(), size() + steps + 1});
      for (int step = 0; step <= steps; ++step) {
        from.push_back(steps ? step * (patches - length) / steps : 0);
        to.push_back(from.back() + length);
      }
    }
  }

  int size() const { return static_cast<int>(from.size()); }

  // The first `count` spans' cells, ring included.
  std::vector<AxisPooling> poolings(int count, int cells, int patches) const {
    std::vector<AxisPooling> all;
    for (int i = 0; i < count; ++i) {
      const float ring = (to[i] - from[i]) / (cells - 2);
      all.emplace_back(from[i] - ring, to[i] + ring, cells, patches);
    }
    return all;
  }
};

class GridScanner : public Scanner {
 public:
  explicit GridScanner(const Category& category) : category(category) {
    for (const Component& component : category.components) merged_filters.push_back(merged_filter(component));
  }
  std::unique_ptr<Search> open(const PhotoFeatures& features) const override;

  const Category& category;
  std::vector<Filter> merged_filters;
};

class GridSearch : public Search {
 public:
  GridSearch(const GridScanner& scanner, const PhotoFeatures& features)
      : Search(scanner.category, features),
        merged_filters_(scanner.merged_filters),
        projected_(category.grid.neck ? FeatureMap() : project(features.grid, category.grid.projection)),
        map_(category.grid.neck ? features.grid : projected_.cells),
        across_(features.grid.cols, shortest_side(category)),
        down_(features.grid.rows, shortest_side(category)),
        patch_width_(static_cast<float>(features.width) / features.grid.cols),
        patch_height_(static_cast<float>(features.height) / features.grid.rows),
        unit_area_(category.grid.neck ? category.grid.patches : features.grid.rows * features.grid.cols) {}

  std::vector<Window> scan(const Query& query) const override {
    std::vector<Window> all;
    for (int c = 0; c < static_cast<int>(merged_filters_.size()); ++c) {
      const bool has_parts = !category.components[c].parts.empty(), full = query.effort == Effort::kFull;
      // With parts, the merged filter only selects the candidates to score in full.
      const float floor = !has_parts ? query.threshold : full ? kNoThreshold : query.threshold - kPartsMargin;
      auto windows = scan_merged(c, floor, query);
      if (has_parts && !full && query.top > 0)
        windows = distinct(*this, std::move(windows), 12 + 2 * query.top, 0.8f);
      if (has_parts)
        parallel_for(static_cast<int>(windows.size()), query.threads, [&](int i) { score(windows[i]); });
      std::copy_if(windows.begin(), windows.end(), std::back_inserter(all),
                   [&](const Window& window) { return window.score >= query.threshold; });
    }
    return all;
  }

  std::vector<Window> overlapping(const Box& target, float min_iou) const override {
    const auto near = [&](const Spans& spans, float from, float to) {
      std::vector<int> found;
      for (int i = 0; i < spans.size(); ++i) {
        const float shared = shared_length(spans.from[i], spans.to[i], from, to);
        if (shared >= min_iou * (spans.to[i] - spans.from[i] + to - from - shared)) found.push_back(i);
      }
      return found;
    };
    std::vector<Window> found;
    const auto xs = near(across_, target.x1 / patch_width_, target.x2 / patch_width_);
    for (int y : near(down_, target.y1 / patch_height_, target.y2 / patch_height_)) {
      for (int x : xs) {
        for (int c = 0; c < static_cast<int>(merged_filters_.size()); ++c) {
          if (iou(box({c, 0, x, y}), target) >= min_iou) found.push_back({c, 0, x, y});
        }
      }
    }
    return found;
  }

  Window best_of(std::vector<Window> windows) const override {
    for (Window& window : windows) score(window);
    return BestFirst(std::move(windows)).pop();
  }

  bool contains(const Window& window) const override {
    return window.x >= 0 && window.x < across_.size() && window.y >= 0 && window.y < down_.size();
  }

  Box box(const Window& window) const override {
    return clip({across_.from[window.x] * patch_width_, down_.from[window.y] * patch_height_,
                 across_.to[window.x] * patch_width_, down_.to[window.y] * patch_height_},
                features.width, features.height);
  }

  WindowFeatures features_under(const Window& window) const override {
    const Component& component = category.components[window.component];
    const int rows = component.root.rows, cols = component.root.cols;
    const Box object = box(window);
    const float ring_x = object.width() / (cols - 2), ring_y = object.height() / (rows - 2);
    WindowFeatures window_features;
    window_features.frame = {object.x1 - ring_x, object.y1 - ring_y, object.x2 + ring_x, object.y2 + ring_y};
    window_features.prior = shape_prior(object.width(), object.height());
    const auto pool_into = [&](int scale, Cells& cells, Buffer& memory) {
      FeatureMap pooled = pool(map_, stretch(window_features.frame, 1 / patch_width_, 1 / patch_height_),
                               scale * rows, scale * cols);
      cells = pooled.cells;
      memory = std::move(pooled.memory);
    };
    pool_into(1, window_features.root, window_features.root_memory);
    if (!component.parts.empty()) pool_into(2, window_features.fine, window_features.fine_memory);
    window_features.bounds = {0, 0, 2 * cols, 2 * rows};
    return window_features;
  }

 private:
  void score(Window& window) const {
    window.score = place(category.components[window.component], category.reach, features_under(window)).score;
  }

  // Whether the category looks for windows of this size and shape. The whole photo is always one.
  bool wanted(const Spans::Length& across, const Spans::Length& down, float smallest) const {
    const float aspect = across.patches * patch_width_ / (down.patches * patch_height_);
    const float area = across.patches * down.patches;
    return area >= features.grid.rows * features.grid.cols ||
           (aspect >= category.grid.min_aspect && aspect <= category.grid.max_aspect &&
            area / unit_area_ >= smallest * smallest);
  }

  Prior shape_prior(float width, float height) const {
    const float aspect = std::log(width / height);
    const float size = std::log(width / patch_width_ * height / patch_height_ / unit_area_) / 2 + 1;
    return {aspect, aspect * aspect, size, size * size};
  }

  // For each span across: the score that each row of the filter would get from each row of patches.
  // Laid out [filter row][patch row][span].
  Buffer pool_across(const Filter& filter, int stride) const {
    const int rows = features.grid.rows, cols = features.grid.cols, cells = filter.rows * filter.cols;
    const Buffer responses(static_cast<std::size_t>(cells) * rows * cols);
    multiply(MatrixView{filter.weights.data(), cells, filter.channels, filter.channels},
             MatrixView{map_.data, rows * cols, filter.channels, filter.channels, true}, responses.data(),
             rows * cols);
    const int depth = filter.cols * cols;
    std::vector<float> regrouped(static_cast<std::size_t>(filter.rows) * rows * depth),
        weights(static_cast<std::size_t>(stride) * depth);
    for (int cell = 0; cell < cells; ++cell) {
      for (int y = 0; y < rows; ++y) {
        std::copy_n(responses.data() + (cell * rows + y) * cols, cols,
                    &regrouped[(cell / filter.cols * rows + y) * depth + cell % filter.cols * cols]);
      }
    }
    const auto poolings = across_.poolings(across_.size(), filter.cols, cols);
    for (int span = 0; span < across_.size(); ++span) {
      for (int cell = 0; cell < filter.cols; ++cell)
        poolings[span].write_weights(cell, &weights[span * depth + cell * cols]);
    }
    Buffer pooled(static_cast<std::size_t>(filter.rows) * rows * stride);
    multiply(MatrixView{regrouped.data(), filter.rows * rows, depth, depth},
             MatrixView{weights.data(), stride, depth, depth, true}, pooled.data(), stride);
    return pooled;
  }

  std::vector<Window> scan_merged(int component, float floor, const Query& query) const {
    const Filter& filter = merged_filters_[component];
    const int rows = features.grid.rows, stride = round_up(across_.size(), 8) + 8;
    const Buffer by_row = pool_across(filter, stride);
    const auto poolings = down_.poolings(down_.size(), filter.rows, rows);
    std::vector<Window> found;
    std::vector<float> scores, line(stride);
    for (const Spans::Length& height : down_.lengths) {
      check_interrupt();
      std::vector<Spans::Length> widths;
      std::copy_if(across_.lengths.begin(), across_.lengths.end(), std::back_inserter(widths),
                   [&](const Spans::Length& width) { return wanted(width, height, query.smallest); });
      if (widths.empty()) continue;
      const int first = widths.front().begin, length = round_up(widths.back().end - first, 8);
      scores.assign(static_cast<std::size_t>(height.end - height.begin) * length, 0);
      for (int y = height.begin; y < height.end; ++y) {
        float* sums = &scores[(y - height.begin) * length];
        for (int cell = 0; cell < filter.rows; ++cell) {
          poolings[y].pool(cell, by_row.data() + cell * rows * stride + first, stride, length, line.data());
          for (int i = 0; i < length; ++i) sums[i] += line[i];
        }
      }
      for (const Spans::Length& width : widths) {
        const Plane plane{&scores[width.begin - first], height.end - height.begin, width.end - width.begin,
                          length};
        const Prior prior = shape_prior(width.patches * patch_width_, height.patches * patch_height_);
        const float bias = prior_score(category.components[component], prior);
        collect(plane, {component, 0, width.begin, height.begin, bias}, floor, query, found);
      }
    }
    return found;
  }

  // Of the windows of one size, those that reach the floor and, by default, beat their four neighbours.
  void collect(const Plane& plane, const Window& origin, float floor, const Query& query,
               std::vector<Window>& found) const {
    const auto window_at = [&](int x, int y) {
      return Window{origin.component, 0, origin.x + x, origin.y + y,
                    origin.score + plane.data[y * plane.stride + x]};
    };
    const float needed = floor - origin.score;
    for (int y = 0; y < plane.rows && !query.avoid.empty(); ++y) {
      for (int x = 0; x < plane.cols; ++x) {
        float& score = plane.data[y * plane.stride + x];
        if (score >= needed && !query.admits(box(window_at(x, y)))) score = kNoThreshold;
      }
    }
    for (int y = 0; y < plane.rows; ++y) {
      const float* row = plane.data + y * plane.stride;
      const float *above = y > 0 ? row - plane.stride : row,
                  *below = y + 1 < plane.rows ? row + plane.stride : row;
      for (int x = 0; x < plane.cols; ++x) {
        if (!(row[x] > needed)) continue;
        const float neighbour =
            std::max(std::max(above[x], below[x]),
                     std::max(row[std::max(x - 1, 0)], row[std::min(x + 1, plane.cols - 1)]));
        if (row[x] >= neighbour || query.effort == Effort::kFull) found.push_back(window_at(x, y));
      }
    }
  }

  const std::vector<Filter>& merged_filters_;
  FeatureMap projected_;
  Cells map_;
  Spans across_, down_;
  float patch_width_, patch_height_;
  // Sizes are shares of this many patches, so that they mean the same in a tile as in a whole photo.
  float unit_area_;
};

std::unique_ptr<Search> GridScanner::open(const PhotoFeatures& features) const {
  return std::make_unique<GridSearch>(*this, features);
}

}  // namespace

float shortest_side(const Category& category) {
  constexpr float kUsual = 0.95f, kLeast = 0.5f;
  if (!category.grid.neck) return kUsual;
  return std::clamp(
      category.min_box_pixels * std::sqrt(1.f * category.grid.patches) / category.grid.neck->max_photo_pixels,
      kLeast, kUsual);
}

std::unique_ptr<Scanner> make_grid_scanner(const Category& category) {
  return std::make_unique<GridScanner>(category);
}

}  // namespace partloop
