// One component on one level of a pyramid: where its windows are, and what they score.
#pragma once

#include "detect/filter_bank.hpp"
#include "detect/search.hpp"

namespace partloop {

class LevelSearch {
 public:
  LevelSearch(const Category& category, const Pyramid& pyramid, int level, int component);

  /// The root's positions at which it, and every part's anchor, lie inside the padded level. Empty if
  /// the component is not searched on this level.
  Rect windows;
  Cells coarse, fine;
  /// The cells of `fine` that a part may cover.
  Rect bounds;
  const Component& component;

  /// The fine cell at a root's corner. The 1 makes up for the ring of cells that HOG drops.
  static int fine_position(int coarse) { return 2 * coarse + 1; }
  /// The pixels under the root, and those of the object within its ring of context.
  Box frame(int x, int y, int inset = 0) const;
  Box object(int x, int y) const { return frame(x, y, ring_); }
  Prior prior() const;

  /// The windows whose frames may intersect `box`.
  Rect windows_touching(const Box& box) const;
  /// The up to four windows whose centres surround that of `box`.
  Rect windows_around(const Box& box) const;

  /// Every window's score, given which of the responses are its root's and its first part's.
  ScoreMap score_all(const FilterBank::Responses& roots, int root, const FilterBank::Responses& parts,
                     int first_part) const;
  /// Sets the scores of a few windows, by dot products.
  void score_some(Window* first, Window* last) const;

 private:
  int reach_, ring_, octave_;
  float cell_pixels_;
};

/// How far past a level's edge a filter may reach.
inline int overhang(const Category& category) {
  return std::max(category.pyramid.pad_x, category.pyramid.pad_y) + 1;
}

}  // namespace partloop
