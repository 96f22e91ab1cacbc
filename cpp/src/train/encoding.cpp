#include "train/encoding.hpp"

#include <algorithm>
#include <limits>

#include "train/mirror.hpp"

namespace partloop {

void Encoding::set_shape(Category& category, int index, Component component) const {
  if (recipe.mirrored) category.components[2 * index + 1] = mirror(features, component);
  category.components[index * sides()] = std::move(component);
}

Example Encoding::encode(const Category& category, int index, const WindowFeatures& window_features,
                         const Placement& placement, float label, float cost) const {
  const Component& component = category.components[index];
  const bool mirrored = is_mirrored(index);
  std::vector<float> cells(length(component)), tail{recipe.bias_factor};
  for (float value : window_features.prior) tail.push_back(recipe.prior_factor * value);

  float* out = cells.data();
  const auto add = [&](const Filter& filter, const Cells& map, int x, int y) {
    copy_cells(map, {x, y, filter.cols, filter.rows}, out);
    if (mirrored) mirror_cells(features, filter, out);
    out += filter.weights.size();
  };
  add(component.root, window_features.root, 0, 0);
  if (!recipe.mirrored) {
    std::vector<float> other(cells.data(), out);
    mirror_cells(features, component.root, other.data());
    for (std::size_t i = 0; i < other.size(); ++i) cells[i] = (cells[i] + other[i]) / 2;
  }
  for (std::size_t p = 0; p < component.parts.size(); ++p) {
    const Part& part = component.parts[p];
    const Move& move = placement.moves[p];
    add(part.filter, window_features.fine, window_features.fine_x + part.anchor_x + move.x,
        window_features.fine_y + part.anchor_y + move.y);
    for (int term : {-move.x * move.x, mirrored ? -move.x : move.x, -move.y * move.y, move.y}) {
      tail.push_back(recipe.deformation_factor * term);
    }
  }
  const std::size_t channels = recipe.mean_cell.size();
  for (std::size_t at = 0; channels > 0 && at < cells.size(); at += channels) {
    for (std::size_t c = 0; c < channels; ++c) cells[at + c] -= recipe.mean_cell[c];
  }
  return Example(cells, std::move(tail), label, cost);
}

std::size_t Encoding::length(const Component& component) {
  std::size_t total = component.root.weights.size();
  for (const Part& part : component.parts) total += part.filter.weights.size();
  return total;
}

TailPrior Encoding::tail_prior(const Component& component) const {
  const std::size_t fixed = 1 + component.prior.size(), size = fixed + 4 * component.parts.size();
  TailPrior prior{std::vector<float>(size),
                  std::vector<float>(size, -std::numeric_limits<float>::infinity())};
  for (std::size_t quadratic = fixed; quadratic < size; quadratic += 2) {
    prior.centre[quadratic] = recipe.initial_deformation / recipe.deformation_factor;
    prior.lower[quadratic] = recipe.least_deformation / recipe.deformation_factor;
  }
  return prior;
}

Component Encoding::decode(Component component, const std::vector<float>& weights) const {
  const float* next = weights.data();
  const auto take = [&](Filter& filter) {
    std::copy_n(next, filter.weights.size(), filter.weights.begin());
    next += filter.weights.size();
  };
  take(component.root);
  for (Part& part : component.parts) take(part.filter);

  double on_mean = 0;
  const std::size_t channels = recipe.mean_cell.size();
  for (const float* cell = weights.data(); channels > 0 && cell < next; cell += channels) {
    for (std::size_t c = 0; c < channels; ++c) on_mean += cell[c] * recipe.mean_cell[c];
  }
  component.bias = static_cast<float>(recipe.bias_factor * *next++ - on_mean);
  for (float& weight : component.prior) weight = recipe.prior_factor * *next++;
  for (Part& part : component.parts) {
    for (float& weight : part.deformation) weight = recipe.deformation_factor * *next++;
  }
  return component;
}

}  // namespace partloop
