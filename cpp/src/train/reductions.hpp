// Learning a neck's reductions: partly whitened principal components of each of the backbone's maps.
#pragma once

#include "partloop/trainer.hpp"

namespace partloop {

/// A neck without edge heads. More categories get more channels.
Neck learn_reductions(const std::vector<TrainingPhoto>& photos, const PhotoLoader& load,
                      const TrainOptions& options, int categories);

/// Sets the neck's range of photo sizes, from the measured photos that hold objects.
void record_photo_sizes(const std::vector<TrainingPhoto>& photos, Neck& neck);

}  // namespace partloop
