#include "train/projection.hpp"

#include <Eigen/Eigenvalues>

#include "base/geometry.hpp"
#include "base/matrix.kernel.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Half of them on objects, where the photo has any.
Matrix sample_patches(const Job& job, const JobPhoto& photo, int count) {
  const PhotoFeatures features = job.features_of(photo);
  const Cells& grid = features.grid;
  std::vector<Box> objects;
  for (const LabelledBox& label : photo.boxes) {
    if (!label.ignore)
      objects.push_back(stretch(label.box, 1.f * grid.cols / photo.width, 1.f * grid.rows / photo.height));
  }
  Random random(job.seed ^ photo.key);
  const auto within = [&](float from, float to, int size) {
    return std::min(size - 1, static_cast<int>(from + (to - from) * random.below(1024) / 1024));
  };
  Matrix patches(count, grid.channels);
  for (int i = 0; i < count; ++i) {
    const Box area =
        i % 2 && !objects.empty() ? objects[random.below(objects.size())] : whole(grid.cols, grid.rows);
    const int x = within(area.x1, area.x2, grid.cols), y = within(area.y1, area.y2, grid.rows);
    std::copy_n(cell_at(grid, x, y), grid.channels, &patches(i, 0));
  }
  return patches;
}

}  // namespace

Filter learn_projection(const Job& job, int channels) {
  constexpr int kPatches = 12000, kPhotos = 300;
  std::vector<int> photos = job.select(kPhotos / 2);
  photos.resize(std::min<std::size_t>(photos.size(), kPhotos));
  const int each = std::min<int>(512, kPatches / photos.size());
  std::vector<Matrix> samples(job.photos.size());
  job.each(photos, [&](int i) { samples[i] = sample_patches(job, job.photos[i], each); });

  const int inputs = static_cast<int>(samples[photos[0]].cols()),
            count = each * static_cast<int>(photos.size());
  Matrix patches(count, inputs), covariance(inputs, inputs);
  for (std::size_t i = 0; i < photos.size(); ++i) {
    if (samples[photos[i]].cols() != inputs)
      throw Error("the photos' features have different numbers of channels");
    patches.middleRows(i * each, each) = samples[photos[i]];
  }
  const Eigen::RowVectorXf mean = patches.colwise().mean();
  patches.rowwise() -= mean;
  multiply(MatrixView{patches.data(), count, inputs, inputs, true},
           MatrixView{patches.data(), count, inputs, inputs}, covariance.data(), inputs);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> eigen(covariance / count);

  const int kept = std::min(channels - 1, inputs);
  const Eigen::ArrayXf variances =
      eigen.eigenvalues().tail(kept).array().max(0.f) + 1e-6f * eigen.eigenvalues().maxCoeff() + 1e-12f;
  Eigen::ArrayXf scales = variances.pow(-0.25f);
  scales /= std::sqrt((scales.square() * variances).sum());  // A patch then has unit length on average.
  Filter projection = zero_filter(inputs + 1, 1, channels);
  Eigen::Map<Matrix> weights(projection.weights.data(), inputs + 1, channels);
  weights.topLeftCorner(inputs, kept) = eigen.eigenvectors().rightCols(kept) * scales.matrix().asDiagonal();
  weights.row(inputs) = -mean * weights.topRows(inputs);
  weights(inputs, channels - 1) = 0.3f;
  return projection;
}

}  // namespace partloop
