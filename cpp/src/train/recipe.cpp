#include "train/recipe.hpp"

#include <algorithm>

#include "features/hog.kernel.hpp"

namespace partloop {
namespace {

Recipe hog_recipe() {
  Recipe recipe;
  recipe.mirrored = true;
  recipe.mean_cell.assign(kHogChannels, 0);
  std::fill_n(&recipe.mean_cell[0], 18, 0.1f);
  std::fill_n(&recipe.mean_cell[18], 9, 0.19f);
  std::fill_n(&recipe.mean_cell[27], 4, 0.21f);
  recipe.negative_cost = TUNE(C, 0.01f);
  recipe.positive_cost = recipe.negative_cost * TUNE(J, 1.5f);
  recipe.bias_factor = TUNE(BF, 5);
  recipe.prior_factor = TUNE(PF, 1);
  recipe.deformation_factor = TUNE(DF, 0.2f);
  recipe.initial_deformation = TUNE(D0, 0.02f);
  recipe.least_deformation = 0.002f;
  recipe.positive_iou = TUNE(PIOU, 0.7f);
  recipe.negative_iou = TUNE(NIOU, 0.35f);
  recipe.mining_iou = TUNE(MINEIOU, 0.6f);
  recipe.negatives_per_photo = TUNE(K, 8);
  recipe.root_passes = TUNE(RP, 2);
  recipe.part_passes = TUNE(PP, 2);
  recipe.parts = TUNE(PARTS, 8);
  recipe.part_side = 6;
  recipe.parts_must_prove_useful = false;
  recipe.regression_iou = TUNE(RIOU, 0.55f);
  recipe.regression_ridge = TUNE(RIDGE, 1);
  recipe.regression_feature_factor = TUNE(RFF, 0.05f);
  return recipe;
}

Recipe deep_recipe() {
  Recipe recipe;
  recipe.mirrored = false;
  recipe.negative_cost = TUNE(C, 0.05f);
  recipe.positive_cost = recipe.negative_cost * TUNE(J, 1.5f);
  recipe.bias_factor = TUNE(BF, 3);
  recipe.prior_factor = TUNE(PF, 0.4f);
  recipe.deformation_factor = 0.3f;
  recipe.initial_deformation = 0.05f;
  recipe.least_deformation = 0.005f;
  recipe.positive_iou = TUNE(PIOU, 0.85f);
  recipe.negative_iou = TUNE(NIOU, 0.45f);
  recipe.mining_iou = TUNE(MINEIOU, 0.35f);
  recipe.negatives_per_photo = TUNE(K, 16);
  recipe.root_passes = TUNE(RP, 2);
  recipe.part_passes = 1;
  recipe.parts = TUNE(PARTS, 4);
  recipe.part_side = 3;
  recipe.parts_must_prove_useful = true;
  recipe.regression_iou = TUNE(RIOU, 0.5f);
  recipe.regression_ridge = TUNE(RIDGE, 8);
  recipe.regression_feature_factor = TUNE(RFF, 1);
  return recipe;
}

}  // namespace

const Recipe& recipe_for(Features features) {
  static const Recipe hog = hog_recipe(), deep = deep_recipe();
  return features == Features::kHog ? hog : deep;
}

}  // namespace partloop
