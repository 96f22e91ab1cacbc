// The gradient of the edge head's loss, by backpropagation.
#pragma once

#include "detect/edge_head.hpp"

namespace partloop {

/// Sums the gradient over passes through one head.
class EdgeGradient {
 public:
  explicit EdgeGradient(const Neck& neck);

  /// Clears the sum. The head must not change until the next call.
  void start(const EdgeHead& head);

  /// The loss of an edge is the distance from its mean to the target, plus a small share of the cross-entropy
  /// with the two bins around the target. Targets are as in `edge::position`.
  void add(const EdgePass& pass, const std::array<float, 4>& targets);

  EdgeHead sum;

 private:
  void back_through(edge::Layer layer, const EdgePass& pass, const std::vector<float>& input,
                    float* to_input);
  void back_through_profiles(const EdgePass& pass);

  std::array<std::vector<float>, edge::kLayers> transposed_;  // Each row of the kernel: outputs x depth.
  std::array<std::vector<float>, edge::kLayers> deltas_;      // By each layer's outputs.
  std::vector<float> profile_deltas_;
};

}  // namespace partloop
