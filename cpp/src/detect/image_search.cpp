#include "detect/image_search.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "detect/pyramid_search.hpp"
#include "detect/suppress.hpp"

namespace partloop {
namespace {

// Enough for every level of a 1920x1080 photo.
constexpr std::size_t kMaxPyramidBytes = std::size_t{128} << 20;
// The side of a tile's core, in the pixels of its octave.
constexpr int kCorePixels = 1024;

// A tile reports the windows whose centres lie in its core. The rest of its area is their context.
struct Tile {
  Rect area, core;
  PyramidShape shape;
};

// How far a window's filters reach from its centre, in the pixels of its octave.
int margin_pixels(const Model& model) {
  constexpr int kLargestCell = 16, kHogBorder = 2;
  int cells = 0;
  for (const Category& category : model.categories) {
    for (const Component& component : category.components)
      cells = std::max(cells, (std::max(component.root.rows, component.root.cols) + category.reach + 1) / 2);
  }
  return kLargestCell * (cells + kHogBorder);
}

std::vector<Tile> plan_tiles(const Model& model, PyramidShape shape) {
  const Rect photo{0, 0, shape.width, shape.height};
  // Tiles shift the cells' grid, and a model from before they existed must give the boxes that it gave.
  const bool allowed = std::any_of(model.categories.begin(), model.categories.end(),
                                   [](const Category& category) { return category.min_box_pixels > 0; });
  std::vector<Tile> tiles;
  while (allowed && sizeof(float) * shape.floats() > kMaxPyramidBytes) {
    const int octave = floor_div(shape.first, shape.interval), next = (octave + 1) * shape.interval;
    const int margin = static_cast<int>(std::ldexp(margin_pixels(model), octave));
    const auto core_side = [&](int pixels) {
      return static_cast<int>(std::ceil(pixels / std::ceil(pixels / std::ldexp(kCorePixels, octave))));
    };
    for (int y = 0, rows = core_side(shape.height); y < shape.height; y += rows) {
      for (int x = 0, cols = core_side(shape.width); x < shape.width; x += cols) {
        const Rect core{x, y, cols, rows}, area = overlap(grow(core, margin), photo);
        tiles.push_back(
            {area, core, {area.cols, area.rows, shape.interval, shape.first, next + shape.interval}});
      }
    }
    shape.first = next;
  }
  tiles.push_back({photo, photo, shape});
  return tiles;
}

Query within_core(Query query, const Tile& tile) {
  // A little over half, so that an object on the line between two cores is lost by neither.
  constexpr float kMaxCover = 0.6f;
  const float width = tile.area.cols, height = tile.area.rows;
  const float left = tile.core.x - tile.area.x, top = tile.core.y - tile.area.y;
  for (const Box& strip : {Box{0, 0, left, height}, Box{left + tile.core.cols, 0, width, height},
                           Box{0, 0, width, top}, Box{0, top + tile.core.rows, width, height}}) {
    if (has_area(strip)) query.avoid.add(strip, 1, kMaxCover);
  }
  return query;
}

}  // namespace

std::vector<std::vector<Detection>> search_image(const Model& model,
                                                 const std::vector<std::shared_ptr<const Scanner>>& scanners,
                                                 const std::vector<Query>& queries, const Image& image,
                                                 int interval, int threads) {
  const int count = static_cast<int>(model.categories.size());
  int first = std::numeric_limits<int>::max();
  for (int index = 0; index < count; ++index) {
    first = std::min(first, first_level(model.categories[index], image.width, image.height, interval,
                                        queries[index].smallest));
  }
  const auto tiles = plan_tiles(model, {image.width, image.height, interval, first});
  const bool by_category = count >= 4 * threads;
  std::vector<std::vector<Detection>> found(count);
  for (const Tile& tile : tiles) {
    PhotoFeatures features;
    features.width = tile.area.cols;
    features.height = tile.area.rows;
    features.pyramid = Pyramid(crop(image, tile.area), tile.shape, threads);
    parallel_for(count, by_category ? threads : 1, [&](int index) {
      Query query = within_core(queries[index], tile);
      query.smallest *= std::sqrt(1.0 * image.width / features.width * image.height / features.height);
      query.threads = by_category ? 1 : threads;
      for (Detection& detection : find(*scanners[index]->open(features), std::move(query))) {
        detection.box = shift(detection.box, tile.area.x, tile.area.y);
        for (Box& part : detection.parts) part = shift(part, tile.area.x, tile.area.y);
        found[index].push_back(std::move(detection));
      }
    });
  }
  for (int index = 0; index < count && tiles.size() > 1; ++index)
    found[index] = merge(model.categories[index], std::move(found[index]), queries[index].top);
  return found;
}

}  // namespace partloop
