// Cross-validation: held-out detections, and the threshold and probabilities that follow from them.
#pragma once

#include "train/latent_svm.hpp"

namespace partloop {

/// For each of the job's photos, in its order and at its size.
using HeldOut = std::vector<std::vector<Detection>>;

/// Detects in each of `photos` with the one of `folds` that did not train on it.
HeldOut detect_held_out(const Job& job, const std::vector<Category>& folds, const std::vector<int>& photos);

/// At IoU 0.5.
double average_precision(const Job& job, const HeldOut& held_out, const std::vector<int>& photos);

/// Sets the category's threshold, probabilities and `validation`, whatever the scale of the scores, and
/// brings `held_out` to the final model's scale. With no right detection, the threshold stays as it was.
void calibrate(const Job& job, HeldOut& held_out, const std::vector<int>& photos, Category& category);

}  // namespace partloop
