#include "drawn_set.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace partloop::tests {

Drawing::Drawing(int width, int height, bool object, unsigned seed)
    : width(width),
      height(height),
      rows((height + kPatch - 1) / kPatch),
      cols((width + kPatch - 1) / kPatch),
      pixels(3 * width * height),
      features(rows * cols * kChannels) {
  std::mt19937 random(seed);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const auto paint = [&](int x, int y, std::array<std::uint8_t, 3> colour) {
    if (x < width && y < height) std::copy(colour.begin(), colour.end(), &pixels[3 * (y * width + x)]);
  };
  for (auto& value : pixels) value = static_cast<std::uint8_t>(140 + below(16));
  for (int stroke = 0; stroke < 8; ++stroke) {
    const int x = below(width), y = below(height), across = below(3), down = below(3);
    for (int i = 0; i < 90; ++i) paint(x + i / 3 * across + i % 3, y + i / 3 * down, {40, 60, 200});
  }
  if (object) {
    const int side = 52 + below(24), left = below(width - side), top = below(height - side);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        const float u = 2.f * x / side - 1, v = 2.f * y / side - 1, radius = std::hypot(u, v);
        const bool dark = radius > 0.8f || std::min(std::abs(u), std::abs(v)) < 0.1f;
        if (radius < 1)
          paint(left + x, top + y,
                dark ? std::array<std::uint8_t, 3>{120, 10, 10} : std::array<std::uint8_t, 3>{250, 220, 60});
      }
    }
    boxes.push_back({{1.f * left, 1.f * top, 1.f * left + side, 1.f * top + side}});
  }
  for (int at = 0; at < 3 * width * height; ++at) {
    const int x = at / 3 % width, y = at / 3 / width;
    float* patch = &features[(y / kPatch * cols + x / kPatch) * kChannels];
    const float value = pixels[at] / 128.f - 1;
    patch[at % 3] += value / (kPatch * kPatch);
    patch[3 + at % 3] += value * value / (kPatch * kPatch);
  }
}

std::vector<Detection> detect(const Detector& detector, const Drawing& drawing,
                              const DetectOptions& options) {
  if (detector.model().features == Features::kHog) return detector.detect(drawing.image(), options);
  return detector.detect(std::vector<Grid>(detector.resolutions().size(), drawing.grid()), options);
}

}  // namespace partloop::tests
