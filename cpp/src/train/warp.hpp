// The first HOG positives: boxes stretched onto their roots, and sorted into those that face left and right.
#pragma once

#include "train/job.hpp"

namespace partloop {

struct Warped {
  int photo = 0, object = 0, component = 0;
  FeatureMap map;
};

std::vector<Warped> warp_boxes(const Job& job, const Category& category);

}  // namespace partloop
