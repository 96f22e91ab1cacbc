// Stands in for an application's own pixels and output.
#pragma once

#include <cstdio>
#include <partloop/detector.hpp>

#include "ppm.hpp"

/// One line: x1, y1, x2, y2, the score and the category.
inline void print(const partloop::Detection& found, const partloop::Model& model) {
  std::printf("%.3f %.3f %.3f %.3f %.5f %s\n", found.box.x1, found.box.y1, found.box.x2, found.box.y2,
              found.score, model.categories[found.category].name.c_str());
}
