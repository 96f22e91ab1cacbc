// The stages of training, in order.
#pragma once

#include "train/validation.hpp"

namespace partloop {

struct Outcome {
  Category category;
  HeldOut held_out;
};

/// Warped positives, passes of relabelling and mining, then parts.
Outcome train_cold(const Job& job, Category planned, std::size_t example_bytes);

/// The earlier weights and hard negatives; only new and changed photos are mined.
Outcome train_warm(const Job& job, const Category& earlier, std::size_t example_bytes);

}  // namespace partloop
