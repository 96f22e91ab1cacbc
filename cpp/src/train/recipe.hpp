// All that differs between training on HOG and on deep features. Chosen by cross-validation.
#pragma once

#include <vector>

#include "partloop/model.hpp"

namespace partloop {

struct Recipe {
  /// Whether each learnt component is paired with its mirror image. If not, its root is symmetric.
  bool mirrored;
  /// Subtracted from every cell, which keeps the solver well conditioned. Empty for none.
  std::vector<float> mean_cell;

  float negative_cost, positive_cost;
  /// Larger factors weaken the pull of these weights towards their centres.
  float bias_factor, prior_factor, deformation_factor;
  float initial_deformation, least_deformation;

  float positive_iou;  ///< A latent positive overlaps its box this much, where any window does.
  float negative_iou;  ///< A window that overlaps an object no more than this is background.
  float mining_iou;    ///< The negatives of one visit to a photo overlap no more than this.
  int negatives_per_photo;
  float negatives_per_object;  ///< A photo's negatives together cost as much as this many for each object.
  int root_side;               ///< With a network: the cells across the object.
  int root_passes, part_passes;

  int parts, part_side;
  bool parts_must_prove_useful;

  /// For HOG. The other features have the edge head instead.
  float regression_iou, regression_ridge, regression_feature_factor;
};

const Recipe& recipe_for(Features features);

/// For fast features: a finer root, and more near misses among the negatives.
const Recipe& fine_recipe();

}  // namespace partloop
