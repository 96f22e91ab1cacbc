#include "train/mirror.hpp"

#include <algorithm>
#include <functional>

#include "features/pyramid.hpp"

namespace partloop {

void mirror_cells(Features features, const Filter& like, float* cells) {
  const int channels = like.channels;
  std::vector<float> row(static_cast<std::size_t>(like.cols) * channels);
  for (int y = 0; y < like.rows; ++y) {
    std::copy_n(cells, row.size(), row.begin());
    for (int x = like.cols - 1; x >= 0; --x, cells += channels) {
      const float* source = &row[x * channels];
      if (features != Features::kHog) {
        std::copy_n(source, channels, cells);
      } else {
        for (int c = 0; c < kHogChannels; ++c) cells[c] = source[kHogMirror[c]];
      }
    }
  }
}

void mirror_regression_inputs(Features features, const Component& component, float* inputs,
                              std::size_t count) {
  const std::size_t centres = 2 * (component.parts.size() + 1);
  for (std::size_t i = 0; i < centres; i += 2) inputs[i] = -inputs[i];
  if (count > centres + 1) mirror_cells(features, component.root, inputs + centres + 1);
}

Component mirror(Features features, Component component) {
  mirror_cells(features, component.root, component.root.weights.data());
  for (Part& part : component.parts) {
    mirror_cells(features, part.filter, part.filter.weights.data());
    part.anchor_x = 2 * component.root.cols - part.filter.cols - part.anchor_x;
    part.deformation[1] = -part.deformation[1];
  }
  if (const std::size_t columns = component.regression.size() / 4) {
    float *left = component.regression.data(), *right = left + 2 * columns;
    for (int edge = 0; edge < 4; ++edge)
      mirror_regression_inputs(features, component, left + edge * columns, columns);
    std::swap_ranges(left, left + columns, right);
    for (float* row : {left, right}) std::transform(row, row + columns, row, std::negate<>());
  }
  return component;
}

}  // namespace partloop
