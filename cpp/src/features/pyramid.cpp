#include "features/pyramid.hpp"

#include <algorithm>

#include "base/geometry.hpp"
#include "base/parallel.hpp"

namespace partloop {
namespace {

// Up to this size the pyramid is voc-release5's. A larger photo is first halved down to it, and each
// of those octaves is computed from its own copy, so that skipping the finest ones skips their cost too.
constexpr double kChainPixels = 1280 * 1024;

// The last octave with 4-pixel cells. Its pictures are halved again and again for the 8-pixel levels.
int chain_octave(const PyramidShape& shape) {
  int octave = 0;
  while (std::ldexp(static_cast<double>(shape.width) * shape.height, -2 * octave) > kChainPixels) ++octave;
  return octave;
}

double step_scale(int step, int interval) { return 1 / std::pow(std::pow(2.0, 1.0 / interval), step); }

void fill_levels(const Picture& picture, float* cells4, float* cells8) {
  if (!cells4 && !cells8) return;
  const Buffer scratch(hog_scratch_floats(picture.colours.width));
  compute_hog(picture.colours, cells4, cells8, scratch.data());
}

}  // namespace

FeatureMap hog(const Picture& picture, int cell_size) {
  FeatureMap map(hog_cells(picture.colours.height, cell_size), hog_cells(picture.colours.width, cell_size),
                 kHogChannels);
  float* out = map.memory.data();
  fill_levels(picture, cell_size == 4 ? out : nullptr, cell_size == 8 ? out : nullptr);
  return map;
}

int PyramidShape::end() const {
  const double octaves = std::log2(std::min(width, height) / 40.0);
  return std::max(first,
                  std::min(limit, interval + 1 + static_cast<int>(std::floor(octaves * interval + 1e-9))));
}

Cells PyramidShape::cells(int level) const {
  const int octave = floor_div(level, interval), chain = chain_octave(*this);
  const auto side = [&](int pixels) {
    pixels = scaled(pixels, std::ldexp(1.0, -std::min(octave, chain)));
    pixels = scaled(pixels, step_scale(level - octave * interval, interval));
    for (int halved = chain + 1; halved < octave; ++halved) pixels = scaled(pixels, 0.5);
    return hog_cells(pixels, octave <= chain ? 4 : 8);
  };
  return packed_cells(nullptr, side(height), side(width), kHogChannels);
}

std::size_t PyramidShape::floats() const {
  std::size_t total = 0;
  for (int level = first, last = end(); level < last; ++level) total += size_of(cells(level));
  return total;
}

Pyramid::Pyramid(const PyramidShape& shape) : shape_(shape), memory_(shape.floats()) {
  const float* next = memory_.data();
  for (int level = shape.first, last = shape.end(); level < last; ++level) {
    Cells& cells = levels_.emplace_back(shape.cells(level));
    cells.data = next;
    next += size_of(cells);
  }
}

Pyramid::Pyramid(const Image& image, const PyramidShape& shape, int threads) : Pyramid(shape) {
  if (levels_.empty()) return;
  const int interval = shape.interval, first = shape.first, chain = chain_octave(shape);
  const auto resize_image = [&](double scale, int workers) {
    return resize(image, whole(image.width, image.height), scaled(shape.width, scale),
                  scaled(shape.height, scale), workers);
  };
  for (int octave = std::min(floor_div(first, interval), chain); octave <= chain; ++octave) {
    const Picture base = octave == 0 ? Picture{} : resize_image(std::ldexp(1.0, -octave), threads);
    parallel_for(interval, threads, [&](int step) {
      int level = octave * interval + step;
      if (level >= end() || (octave < chain && level < first)) return;
      const double scale = step_scale(step, interval);
      Picture picture = octave == 0 ? resize_image(scale, 1) : resize(base, scale);
      fill_levels(picture, data(level), octave == chain ? data(level + interval) : nullptr);
      if (octave < chain) return;
      for (level += 2 * interval; level < end(); level += interval) {
        picture = resize(picture, 0.5);
        fill_levels(picture, nullptr, data(level));
      }
    });
  }
}

float* Pyramid::data(int level) {
  if (level < shape_.first || level >= end()) return nullptr;
  return memory_.data() + ((*this)[level].data - memory_.data());
}

}  // namespace partloop
