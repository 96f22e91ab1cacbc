// A category in training, with its examples: relabelling, mining and solving.
#pragma once

#include "train/job.hpp"

namespace partloop {

class LatentSvm {
 public:
  /// The examples stay within `cache_bytes`; the easiest negatives go first.
  LatentSvm(const Job& job, Category category, std::size_t cache_bytes);

  const Category& category() const { return category_; }

  /// The first positives: each box stretched onto its root.
  void start_from_warped_boxes();
  /// Restores the hard negatives of an earlier training. Returns which photos that training had seen.
  std::vector<bool> start_from_memory();
  /// Gives the components their parts, and rebuilds every example with them.
  void add_parts();

  /// Visits the photos, solving after each batch of them. The batches start at `first_batch` and double.
  void pass(const std::vector<int>& photos, bool relabel, std::size_t first_batch);
  /// Solves to the final precision.
  void solve_finely();

  /// The category solved without the examples from this fold's photos.
  Category without_fold(int fold) const;
  bool has_support(int photo) const;
  TrainingMemory memory() const;

 private:
  struct Sample {
    Example example;
    Window window;
    int object = -1;  ///< A positive's index among its photo's boxes.
    std::uint64_t placement = 0;
    float alpha = 0, margin = 0;
  };

  Sample sample(const Search& search, const Window& window, float label, float cost) const;
  void relabel(const Search& search, int photo, bool latent);
  void mine(const Search& search, int photo);
  /// Encodes the photos' positives and the windows of their negatives afresh.
  void rebuild();
  void balance_negative_costs();
  void solve_all(double tolerance);
  Component solve_shape(int shape, int skipped_fold, double tolerance, std::vector<Term>& terms) const;
  void drop_easy_negatives();

  const Job& job_;
  const Recipe& recipe_;
  Category category_;
  std::size_t cache_bytes_;
  std::vector<std::vector<Sample>> samples_;  ///< By photo.
};

/// The windows that are too close to a labelled region to count as background.
Query background_query(const JobPhoto& photo, float negative_iou);

}  // namespace partloop
