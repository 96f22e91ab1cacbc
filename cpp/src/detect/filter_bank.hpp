// Correlation of many filters with a whole feature map.
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/cells.hpp"

namespace partloop {

/// A plane of scores that owns its memory.
struct ScoreMap {
  Buffer memory;
  Plane plane;

  ScoreMap(int rows, int cols, float value);
  float at(int x, int y) const { return plane.data[y * plane.stride + x]; }
};

/// Filters of any size with one number of channels, held as the spectra of their 6x6 blocks. Nothing
/// here depends on the size of a map. Channels come in multiples of 16, and features lie from -1 to 1.
class FilterBank {
 public:
  /// On HOG, rounding moves a response by under this times its filter's norm: seven standard deviations.
  static constexpr float kError = 2e-3f;

  explicit FilterBank(const std::vector<Cells>& filters);

  class Responses {
   public:
    /// The responses of a filter whose top-left cell runs over `area`. They may be left in `scratch`.
    Plane of(int filter, const Rect& area, Buffer& scratch) const;
    /// Adds them to `total` instead, whose top-left cell is (x, y).
    void add(int filter, int x, int y, const Plane& total) const;

   private:
    friend class FilterBank;
    float* at(int block, int x, int y) const;

    const FilterBank* bank_ = nullptr;
    Buffer memory_;
    int margin_ = 0;
    std::ptrdiff_t stride_ = 0, plane_stride_ = 0;
  };

  /// For filters placed at most `overhang` cells past any edge of `cells`.
  Responses correlate(const Cells& cells, int overhang) const;

 private:
  struct Block {
    int x, y;       ///< In its filter.
    float outside;  ///< Its response far from the map.
  };

  int channels_ = 0, lanes_ = 0;
  std::vector<Block> blocks_;
  std::vector<int> first_block_;       ///< Of each filter, and one past the last.
  std::vector<std::int32_t> spectra_;  ///< [group][slot][pair of channels][block]
  std::vector<float> scales_;          ///< For each block, from an integer product to a response.
};

}  // namespace partloop
