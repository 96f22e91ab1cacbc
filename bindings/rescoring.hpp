// A model's context weights, from the four arrays that Python trains.
#pragma once

#include "common.hpp"
#include "partloop/rescoring.hpp"

namespace partloop::bindings {

inline context::Rescoring to_rescoring(const std::array<Floats, 4>& weights) {
  require_axes(weights[0], 2, "own");
  const auto part = [&](int index) {
    return std::vector<float>(weights[index].data(), weights[index].data() + weights[index].size());
  };
  const int classes = static_cast<int>(weights[0].shape(0)), width = static_cast<int>(weights[0].shape(1));
  context::Rescoring rescoring{0, classes - 1, width, part(0), part(1), part(2), part(3)};
  validate(rescoring);
  return rescoring;
}

}  // namespace partloop::bindings
