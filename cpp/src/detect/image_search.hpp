// A HOG model's search of a photo of any size, in bounded memory.
#pragma once

#include "detect/search.hpp"
#include "partloop/detector.hpp"

namespace partloop {

/// Each category's detections, best first. All share one pyramid. Where that would be large, its finest
/// octaves are computed and searched a tile at a time.
std::vector<std::vector<Detection>> search_image(const Model& model,
                                                 const std::vector<std::shared_ptr<const Scanner>>& scanners,
                                                 const std::vector<Query>& queries, const Image& image,
                                                 int interval, int threads);

}  // namespace partloop
