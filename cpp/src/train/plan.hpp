// A category's untrained structure, from the sizes and shapes of its boxes.
#pragma once

#include "partloop/trainer.hpp"
#include "train/encoding.hpp"

namespace partloop {

/// The fewest boxes that a category trains on.
constexpr int kFewestBoxes = 3;

/// A trained root sees this many cells of its object's surroundings on each side.
constexpr int kRing = 1;

/// The photo's boxes that are not ignored.
int count_objects(const TrainingPhoto& photo);

/// Components by aspect ratio, their roots' sizes, the sizes and shapes to search, and the suppression rule.
Category plan_category(const Encoding& encoding, const std::vector<TrainingPhoto>& photos,
                       const std::shared_ptr<const Neck>& neck);

/// Whether some window of the category can overlap this box well.
bool fits(Features features, const Category& category, const Box& box, const TrainingPhoto& photo);

/// Sets the category's range of box sizes in pixels, from the boxes that fit it.
void record_box_sizes(Features features, const std::vector<TrainingPhoto>& photos, Category& category);

/// The smallest scale at which training looks, as in Category::smallest.
float smallest_in_training(Features features, const Category& category,
                           const std::vector<TrainingPhoto>& photos);

/// Of the shapes that fit the box, the one whose root's aspect is nearest to its own.
int nearest_shape(const Encoding& encoding, const Category& category, const Box& box);

/// Adds parts where the root's weights are strongest, as finer copies of them.
Component with_parts(const Encoding& encoding, Component component);

/// Whether there are many large boxes, and most photos have one. Then placing the object is harder than
/// telling whether it is there, and `fine_recipe` does better.
bool suits_fine_root(const std::vector<TrainingPhoto>& photos);

}  // namespace partloop
