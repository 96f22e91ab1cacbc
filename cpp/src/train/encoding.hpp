// Between components and the solver's vectors.
//
// An example holds the cells under the root and under each part, less the mean cell; its tail holds the
// bias, the prior and the parts' moves. A mirrored component's examples are mirrored back, so that each
// pair of components is learnt as one "shape".
#pragma once

#include "detect/star.hpp"
#include "train/recipe.hpp"
#include "train/solver.hpp"

namespace partloop {

class Encoding {
 public:
  Encoding(Features features, const Recipe& recipe) : features(features), recipe(recipe) {}

  int sides() const { return recipe.mirrored ? 2 : 1; }
  int shapes(const Category& category) const {
    return static_cast<int>(category.components.size()) / sides();
  }
  int shape_of(int component) const { return component / sides(); }
  bool is_mirrored(int component) const { return component % sides() != 0; }
  const Component& shape(const Category& category, int index) const {
    return category.components[index * sides()];
  }
  /// Replaces a shape's component and its mirror image.
  void set_shape(Category& category, int index, Component component) const;

  Example encode(const Category& category, int component, const WindowFeatures& window_features,
                 const Placement& placement, float label, float cost) const;
  static std::size_t length(const Component& component);
  TailPrior tail_prior(const Component& component) const;
  /// `component` with the solver's weights.
  Component decode(Component component, const std::vector<float>& weights) const;

  const Features features;
  const Recipe& recipe;
};

}  // namespace partloop
