#include "features/feature_map.hpp"

#include <algorithm>

namespace partloop {
namespace {

float* write_outside(float* out, int count, int channels) {
  std::fill_n(out, static_cast<std::size_t>(count) * channels, 0.f);
  for (int cell = 0; cell < count; ++cell) (out += channels)[-1] = 1;
  return out;
}

}  // namespace

void copy_cells(const Cells& cells, const Rect& area, float* out) {
  const int before = std::clamp(-area.x, 0, area.cols);
  const int inside = std::clamp(cells.cols - area.x - before, 0, area.cols - before);
  for (int y = area.y; y < area.y + area.rows; ++y) {
    if (y < 0 || y >= cells.rows || inside == 0) {
      out = write_outside(out, area.cols, cells.channels);
      continue;
    }
    out = write_outside(out, before, cells.channels);
    out = std::copy_n(cell_at(cells, area.x + before, y), inside * cells.channels, out);
    out = write_outside(out, area.cols - before - inside, cells.channels);
  }
}

Cells view_cells(const Cells& cells, const Rect& area, Buffer& scratch) {
  if (area.x >= 0 && area.y >= 0 && area.x + area.cols <= cells.cols && area.y + area.rows <= cells.rows) {
    return {cell_at(cells, area.x, area.y), area.rows, area.cols, cells.channels, cells.stride};
  }
  float* copy = scratch.reserve(static_cast<std::size_t>(area.rows) * area.cols * cells.channels);
  copy_cells(cells, area, copy);
  return packed_cells(copy, area.rows, area.cols, cells.channels);
}

}  // namespace partloop
