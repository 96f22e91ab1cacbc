// Box regression: ridge regression from a window's parts and features to its object's edges.
#pragma once

#include <memory>

#include "train/job.hpp"

namespace partloop {

class BoxRegression {
 public:
  /// Samples well-scoring windows around each object.
  BoxRegression(const Job& job, const Category& category);

  /// Gives `category`, which has the same structure, a regression fitted without the fold (-1: with all).
  void fit(Category& category, int skipped_fold) const;

 private:
  struct Problem;
  const Job& job_;
  std::vector<std::shared_ptr<const Problem>> shapes_;
};

}  // namespace partloop
