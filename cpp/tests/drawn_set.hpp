// Drawn pictures of a ring with a cross among random strokes, and a stand-in for a backbone.
#pragma once

#include <cstdint>
#include <vector>

#include "partloop/trainer.hpp"

namespace partloop::tests {

struct Drawing {
  /// With `object`, both sides must be at least 80 pixels.
  Drawing(int width, int height, bool object, unsigned seed);

  Image image() const { return {pixels.data(), width, height}; }
  Grid grid() const { return {features.data(), rows, cols, kChannels, width, height}; }

  static constexpr int kChannels = 6, kPatch = 8;
  int width, height, rows, cols;
  std::vector<std::uint8_t> pixels;
  std::vector<float> features;  ///< Each patch's mean colour and mean squared colour.
  std::vector<LabelledBox> boxes;
};

std::vector<Detection> detect(const Detector& detector, const Drawing& drawing, const DetectOptions& options);

}  // namespace partloop::tests
