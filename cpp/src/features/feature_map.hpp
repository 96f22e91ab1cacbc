// Feature maps that own their memory, and windows onto them.
#pragma once

#include "base/buffer.hpp"
#include "base/cells.hpp"

namespace partloop {

inline Cells packed_cells(const float* data, int rows, int cols, int channels) {
  return {data, rows, cols, channels, static_cast<std::ptrdiff_t>(cols) * channels};
}

inline std::size_t size_of(const Cells& cells) { return static_cast<std::size_t>(cells.rows) * cells.stride; }

inline const float* cell_at(const Cells& cells, int x, int y) {
  return cells.data + y * cells.stride + static_cast<std::ptrdiff_t>(x) * cells.channels;
}

struct FeatureMap {
  Buffer memory;
  Cells cells;

  FeatureMap() = default;
  FeatureMap(int rows, int cols, int channels)
      : memory(static_cast<std::size_t>(rows) * cols * channels),
        cells(packed_cells(memory.data(), rows, cols, channels)) {}
};

/// Writes the cells of `area`, which may reach outside `cells`, packed into `out`.
void copy_cells(const Cells& cells, const Rect& area, float* out);

/// The cells of `area`: in place if they are all inside, or else copied to `scratch`.
Cells view_cells(const Cells& cells, const Rect& area, Buffer& scratch);

}  // namespace partloop
