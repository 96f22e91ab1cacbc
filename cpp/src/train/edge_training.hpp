// Training a neck's edge heads, on true boxes that are moved at random.
#pragma once

#include "train/feature_store.hpp"

namespace partloop {

/// The neck with trained heads. More boxes get more steps.
Neck with_edge_heads(Neck neck, const std::vector<TrainingPhoto>& photos, const PhotoLoader& load,
                     const TrainOptions& options, FeatureStore& store);

/// Which of a neck's heads was trained without this photo.
int head_without(const TrainingPhoto& photo);

}  // namespace partloop
