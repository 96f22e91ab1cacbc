// A spatial index of boxes, so that overlap tests cost time in proportion to the boxes nearby.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "partloop/photo.hpp"

namespace partloop {

/// A hierarchical hash grid: a box is filed under its top-left corner, in the grid whose cell size is the
/// smallest power of two above its longer side. Boxes are numbered from 0 in the order of `add`.
class BoxIndex {
 public:
  void add(const Box& box);
  int size() const { return static_cast<int>(boxes_.size()); }
  const Box& operator[](int index) const { return boxes_[index]; }

  /// Whether `test(index)` holds for any box that covers more than `min_cover` of the area of `box`. It may
  /// be called on other boxes too, and in any order.
  template <class Test>
  bool any_overlapping(const Box& box, float min_cover, Test test) const {
    for (const auto& [side, grid] : grids_) {
      if (side * side < min_cover * box.area()) continue;
      const int left = cell_of(box.x1, side) - 1, right = cell_of(box.x2, side);
      const int top = cell_of(box.y1, side) - 1, bottom = cell_of(box.y2, side);
      if (kTestsPerLookup * (right - left + 1.0) * (bottom - top + 1.0) >= grid.all.size()) {
        if (std::any_of(grid.all.begin(), grid.all.end(), test)) return true;
        continue;
      }
      for (int y = top; y <= bottom; ++y) {
        for (int x = left; x <= right; ++x) {
          const auto cell = grid.cells.find(key_of(x, y));
          if (cell != grid.cells.end() && std::any_of(cell->second.begin(), cell->second.end(), test))
            return true;
        }
      }
    }
    return false;
  }

 private:
  static constexpr int kTestsPerLookup = 3;  ///< Their relative cost.

  struct Grid {
    std::vector<int> all;
    std::unordered_map<std::uint64_t, std::vector<int>> cells;
  };

  /// Negative coordinates share cell 0.
  static int cell_of(float position, float side) {
    return static_cast<int>(std::min(1e9f, std::max(0.f, position / side)));
  }
  static std::uint64_t key_of(std::uint32_t x, std::uint32_t y) { return std::uint64_t{y} << 32 | x; }

  std::vector<Box> boxes_;
  std::map<float, Grid> grids_;  ///< By cell size.
};

inline void BoxIndex::add(const Box& box) {
  const float side = std::ldexp(2.f, std::ilogb(std::max({1.f, box.width(), box.height()})));
  Grid& grid = grids_[side];
  grid.all.push_back(size());
  grid.cells[key_of(cell_of(box.x1, side), cell_of(box.y1, side))].push_back(size());
  boxes_.push_back(box);
}

}  // namespace partloop
