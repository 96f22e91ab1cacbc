// Arithmetic on boxes.
#pragma once

#include <algorithm>

#include "base/cells.hpp"
#include "partloop/photo.hpp"

namespace partloop {

inline float shared_length(float a1, float a2, float b1, float b2) {
  return std::max(0.f, std::min(a2, b2) - std::max(a1, b1));
}

/// The share of the span from `low` to `high` that lies between 0 and `length`.
inline float share_inside(float low, float high, float length) {
  return high > low ? shared_length(low, high, 0, length) / (high - low) : 0;
}

inline float intersection(const Box& a, const Box& b) {
  return shared_length(a.x1, a.x2, b.x1, b.x2) * shared_length(a.y1, a.y2, b.y1, b.y2);
}

inline float iou(const Box& a, const Box& b) {
  const float shared = intersection(a, b);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

inline Box clip(const Box& box, int width, int height) {
  const auto x = [&](float value) { return std::clamp(value, 0.f, static_cast<float>(width)); };
  const auto y = [&](float value) { return std::clamp(value, 0.f, static_cast<float>(height)); };
  return {x(box.x1), y(box.y1), x(box.x2), y(box.y2)};
}

inline Box whole(int width, int height) {
  return {0, 0, static_cast<float>(width), static_cast<float>(height)};
}

inline Box stretch(const Box& box, float x, float y) {
  return {box.x1 * x, box.y1 * y, box.x2 * x, box.y2 * y};
}

inline Box shift(const Box& box, float x, float y) {
  return {box.x1 + x, box.y1 + y, box.x2 + x, box.y2 + y};
}

inline Rect grow(const Rect& rect, int by) {
  return {rect.x - by, rect.y - by, rect.cols + 2 * by, rect.rows + 2 * by};
}

inline Rect overlap(const Rect& a, const Rect& b) {
  const int x = std::max(a.x, b.x), y = std::max(a.y, b.y);
  return {x, y, std::max(0, std::min(a.x + a.cols, b.x + b.cols) - x),
          std::max(0, std::min(a.y + a.rows, b.y + b.rows) - y)};
}

inline bool has_area(const Box& box) { return box.width() > 0 && box.height() > 0; }

}  // namespace partloop
