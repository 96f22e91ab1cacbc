#include "train/warp.hpp"

#include <Eigen/Core>

#include "base/geometry.hpp"
#include "train/mirror.hpp"
#include "train/plan.hpp"

namespace partloop {
namespace {

FeatureMap warp(const Image& image, const Box& box, const Filter& root) {
  // The root's ring, and one cell more for the border that HOG drops.
  const float x = (1 + kRing) * box.width() / (root.cols - 2 * kRing),
              y = (1 + kRing) * box.height() / (root.rows - 2 * kRing);
  return hog(resize(image, {box.x1 - x, box.y1 - y, box.x2 + x, box.y2 + y}, 8 * (root.cols + 2),
                    8 * (root.rows + 2)),
             8);
}

// The side of an example is its sign along the main direction in which examples differ from their mirror
// images.
void choose_sides(const Filter& root, const std::vector<Warped*>& examples) {
  if (examples.empty()) return;
  Eigen::MatrixXf asymmetry(root.weights.size(), examples.size());
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const Eigen::Map<const Eigen::VectorXf> features(examples[i]->map.cells.data, asymmetry.rows());
    asymmetry.col(i) = features;
    mirror_cells(Features::kHog, root, asymmetry.col(i).data());
    asymmetry.col(i) -= features;
  }
  Eigen::VectorXf along = Eigen::VectorXf::LinSpaced(examples.size(), 1, 2);
  for (int step = 0; step < 20; ++step) along = (asymmetry.transpose() * (asymmetry * along)).normalized();
  for (std::size_t i = 0; i < examples.size(); ++i) examples[i]->component += along[i] < 0;
}

}  // namespace

std::vector<Warped> warp_boxes(const Job& job, const Category& category) {
  std::vector<std::vector<Warped>> by_photo(job.photos.size());
  job.each(job.select(0), [&](int index) {
    const JobPhoto& photo = job.photos[index];
    const LoadedPhoto loaded = job.load(photo);
    for (int object = 0; object < static_cast<int>(photo.boxes.size()); ++object) {
      const LabelledBox& label = photo.boxes[object];
      if (label.ignore) continue;
      const int component = nearest_shape(job.encoding, category, label.box) * job.encoding.sides();
      const Box box = stretch(label.box, 1.f * loaded.image.width / photo.width,
                              1.f * loaded.image.height / photo.height);
      by_photo[index].push_back(
          {index, object, component, warp(loaded.image, box, category.components[component].root)});
    }
  });
  std::vector<Warped> all;
  for (auto& some : by_photo) std::move(some.begin(), some.end(), std::back_inserter(all));
  for (int shape = 0; shape < job.encoding.shapes(category); ++shape) {
    std::vector<Warped*> examples;
    for (Warped& warped : all) {
      if (job.encoding.shape_of(warped.component) == shape) examples.push_back(&warped);
    }
    choose_sides(job.encoding.shape(category, shape).root, examples);
  }
  return all;
}

}  // namespace partloop
