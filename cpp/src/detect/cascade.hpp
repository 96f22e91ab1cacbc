// Pruning that needs no training data.
//
// Every window first gets its sketch score. A few of the best are then scored in full, which shows by how
// much the sketch errs on this photo. The other windows trade their parts' guesses for true scores one part
// at a time, and drop out once even a very lucky remainder would leave them below the threshold.
#pragma once

#include "detect/level_search.hpp"

namespace partloop {

/// A component's parts as `shrink` guesses them.
std::vector<Part> guesses(const Component& component);

/// Turns the sketch scores of windows into full ones. After k parts, a window needs a score of at least
/// `floors[k]` to go on.
void complete(const LevelSearch& level, const std::vector<Part>& guesses, const std::vector<float>& floors,
              std::vector<Window>& windows);

/// A window scored in full, and its scores after 0, 1, ... all of its parts.
struct Probe {
  Window window;
  std::vector<float> stages;
};

Probe probe(const LevelSearch& level, const std::vector<Part>& guesses, Window sketched);

/// For each component, the floors that lose a window above `threshold` only if it gains `deviations`
/// standard deviations more than the probes did. Empty if the probes are too few to tell.
std::vector<std::vector<float>> floors(const Category& category, const std::vector<Probe>& probes,
                                       float threshold, float deviations);

}  // namespace partloop
