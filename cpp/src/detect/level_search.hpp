// One component on one level of a pyramid: where its windows are, and what they score.
#pragma once

#include "detect/filter_bank.hpp"
#include "detect/search.hpp"

namespace partloop {

class LevelSearch {
 public:
  LevelSearch(const Category& category, const Pyramid& pyramid, int level, int component);

  /// The root's positions at which it, and every part's anchor, lie inside the padded level.
  Rect windows;
  Cells coarse, fine;
  /// The cells of `fine` that a part may cover.
  Rect bounds;
  const Component& component;

  /// The fine cell at a root's corner. The 1 makes up for the ring of cells that HOG drops.
  static int fine_position(int coarse) { return 2 * coarse + 1; }
  Box frame(int x, int y) const;
  Prior prior() const;
  float bias() const { return prior_score(component, prior()); }

  /// The root's response and the bias, for every window.
  ScoreMap score_roots(const FilterBank::Responses& roots, int filter) const;
  /// Adds the parts, whose filters are numbered from `first_filter`, to every window's score.
  void add_parts(const FilterBank::Responses& parts, int first_filter, const ScoreMap& scores) const;

  /// A filter's response at an offset from one window's corner.
  float response(const Filter& filter, int x, int y, Buffer& scratch) const;
  /// Adds one part to the scores of a few windows.
  void add_part(const Part& part, std::vector<Window>& some) const;

 private:
  int reach_, octave_;
  float cell_pixels_;
};

/// How far past a level's edge a filter may reach.
inline int overhang(const Category& category) {
  return std::max(category.pyramid.pad_x, category.pyramid.pad_y) + 1;
}

}  // namespace partloop
