// Applying a model's context weights to its detections.
#pragma once

#include "detect/search.hpp"
#include "detect/suppress.hpp"
#include "partloop/detector.hpp"

namespace partloop {

/// If the category is rescored, also asks for the weaker detections that rescoring reads or may raise.
void widen_for_rescoring(const Model& model, int category, Query& query);

/// Moves the scores and probabilities of the rescoring's categories; `found` has a list for each category.
void rescore(const Model& model, const context::Rescoring& rescoring, int width, int height,
             std::vector<std::vector<Detection>>& found);

}  // namespace partloop
