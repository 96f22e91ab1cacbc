#include "train/recipe.hpp"

#include <algorithm>

#include "base/cells.hpp"

namespace partloop {
namespace {

Recipe hog_recipe() {
  Recipe recipe;
  recipe.mirrored = true;
  recipe.mean_cell.assign(kHogChannels, 0);
  std::fill_n(&recipe.mean_cell[0], 18, 0.1f);
  std::fill_n(&recipe.mean_cell[18], 9, 0.19f);
  std::fill_n(&recipe.mean_cell[27], 4, 0.21f);
  recipe.negative_cost = 0.01f;
  recipe.positive_cost = 0.015f;
  recipe.bias_factor = 5;
  recipe.prior_factor = 1;
  recipe.deformation_factor = 0.2f;
  recipe.initial_deformation = 0.02f;
  recipe.least_deformation = 0.002f;
  recipe.positive_iou = 0.7f;
  recipe.negative_iou = 0.35f;
  recipe.mining_iou = 0.6f;
  recipe.negatives_per_photo = 20;
  recipe.negatives_per_object = 3;
  recipe.root_passes = 2;
  recipe.part_passes = 4;
  recipe.parts = 8;
  recipe.part_side = 6;
  recipe.parts_must_prove_useful = false;
  recipe.regression_iou = 0.55f;
  recipe.regression_ridge = 1;
  recipe.regression_feature_factor = 0.05f;
  return recipe;
}

Recipe deep_recipe() {
  Recipe recipe{};
  recipe.mirrored = false;
  recipe.negative_cost = 0.035f;
  recipe.positive_cost = 0.0525f;
  recipe.bias_factor = 3;
  recipe.prior_factor = 0.4f;
  recipe.deformation_factor = 0.3f;
  recipe.initial_deformation = 0.05f;
  recipe.least_deformation = 0.005f;
  recipe.positive_iou = 0.85f;
  recipe.negative_iou = 0.45f;
  recipe.mining_iou = 0.35f;
  recipe.negatives_per_photo = 16;
  recipe.negatives_per_object = 3;
  recipe.root_side = 4;
  recipe.root_passes = 2;
  recipe.part_passes = 1;
  recipe.parts = 4;
  recipe.part_side = 3;
  recipe.parts_must_prove_useful = true;
  return recipe;
}

Recipe fast_recipe() {
  Recipe recipe = deep_recipe();
  recipe.negative_iou = 0.4f;
  recipe.parts = 0;
  return recipe;
}

}  // namespace

const Recipe& fine_recipe() {
  static const Recipe fine = [] {
    Recipe recipe = fast_recipe();
    recipe.root_side = 6;
    recipe.negative_cost /= 2;
    recipe.positive_cost /= 2;
    recipe.negatives_per_object = 8;
    recipe.mining_iou = 0.55f;
    return recipe;
  }();
  return fine;
}

const Recipe& recipe_for(Features features) {
  static const Recipe hog = hog_recipe(), deep = deep_recipe(), fast = fast_recipe();
  return features == Features::kHog ? hog : features == Features::kDeep ? deep : fast;
}

}  // namespace partloop
