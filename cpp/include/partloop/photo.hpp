// A detector's inputs, and boxes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace partloop {

/// Photos above this many pixels are refused.
constexpr std::int64_t kMaxPixels = 400'000'000;

/// In the photo's pixels, counted from 0, the far edges excluded.
struct Box {
  float x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  float width() const { return x2 - x1; }
  float height() const { return y2 - y1; }
  float area() const { return width() * height(); }
};

enum class PixelFormat { kRgb, kBgr, kRgba, kBgra, kGrey };

/// 8-bit pixels that the caller owns. Alpha is ignored.
struct Image {
  const std::uint8_t* pixels = nullptr;  ///< The top-left pixel.
  int width = 0, height = 0;
  std::ptrdiff_t stride = 0;  ///< Bytes from one row to the next; negative for bottom-up rows, 0 for packed.
  PixelFormat format = PixelFormat::kRgb;
};

/// A backbone's output, which the caller owns: patches that cover a photo exactly.
struct Grid {
  const float* values = nullptr;  ///< [row][column][channel], packed.
  int rows = 0, cols = 0, channels = 0;
  int width = 0, height = 0;  ///< The photo's size in pixels.
};

}  // namespace partloop
