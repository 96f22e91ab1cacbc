#include "train/reductions.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "base/geometry.hpp"
#include "base/matrix.kernel.hpp"
#include "base/parallel.hpp"
#include "features/grid.hpp"
#include "train/feature_store.hpp"
#include "train/plan.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

MatrixView view(const Matrix& matrix, bool transposed = false) {
  return {matrix.data(), static_cast<int>(matrix.rows()), static_cast<int>(matrix.cols()), matrix.cols(),
          transposed};
}

Matrix product(const MatrixView& left, const Matrix& right) {
  Matrix result(left.transposed ? left.cols : left.rows, right.cols());
  multiply(left, view(right), result.data(), result.cols());
  return result;
}

// Three in four hold objects, if there are that many.
std::vector<int> choose_photos(const std::vector<TrainingPhoto>& photos, std::uint64_t seed,
                               std::size_t count) {
  std::vector<std::pair<std::uint64_t, int>> kinds[2];
  for (int i = 0; i < static_cast<int>(photos.size()); ++i) {
    if (!photos[i].original)
      kinds[count_objects(photos[i]) > 0].emplace_back(Random(photos[i].key ^ seed).next(), i);
  }
  std::vector<int> chosen;
  for (auto& kind : kinds) {
    std::sort(kind.begin(), kind.end());
    const std::size_t limit = &kind == kinds ? count / 4 : count;
    for (std::size_t i = 0; i < kind.size() && chosen.size() < limit; ++i) chosen.push_back(kind[i].second);
  }
  return chosen;
}

// Half of them on objects, where the photo has any.
Matrix sample_cells(const Cells& map, const TrainingPhoto& photo, int count, Random random) {
  std::vector<Box> objects;
  for (const LabelledBox& label : photo.boxes) {
    if (!label.ignore)
      objects.push_back(stretch(label.box, 1.f * map.cols / photo.width, 1.f * map.rows / photo.height));
  }
  const auto within = [&](float from, float to, int size) {
    return std::min(size - 1, static_cast<int>(from + (to - from) * random.uniform()));
  };
  Matrix cells(count, map.channels);
  for (int i = 0; i < count; ++i) {
    const Box area =
        i % 2 && !objects.empty() ? objects[random.below(objects.size())] : whole(map.cols, map.rows);
    const int x = within(area.x1, area.x2, map.cols), y = within(area.y1, area.y2, map.rows);
    std::copy_n(cell_at(map, x, y), map.channels, &cells(i, 0));
  }
  return cells;
}

// An orthonormal basis near the `count` leading eigenvectors, by subspace iteration. A full decomposition of
// a thousand channels would take seconds.
Matrix leading_subspace(const Matrix& covariance, int count) {
  constexpr int kIterations = 6;
  const auto size = covariance.rows();
  if (count >= size) return Matrix::Identity(size, size);
  Random random(0);
  Matrix basis = Matrix::NullaryExpr(size, count, [&] { return random.normal(); });
  for (int step = 0; step < kIterations; ++step) {
    const Eigen::HouseholderQR<Eigen::MatrixXf> factors(product(view(covariance), basis));
    basis = factors.householderQ() * Eigen::MatrixXf::Identity(size, count);
  }
  return basis;
}

// The outputs come in falling order of variance, which is 1 on average.
Filter principal_components(Matrix cells, int channels) {
  const int inputs = static_cast<int>(cells.cols()), kept = std::min(channels, inputs);
  const Eigen::RowVectorXf mean = cells.colwise().mean();
  cells.rowwise() -= mean;
  const Matrix covariance = product(view(cells, true), cells) / cells.rows();
  const Matrix basis = leading_subspace(covariance, kept + 32);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> eigen(
      product(view(basis, true), product(view(covariance), basis)));
  const Eigen::ArrayXf variances = eigen.eigenvalues().tail(kept).reverse().array().max(0.f) +
                                   1e-6f * std::max(eigen.eigenvalues().maxCoeff(), 1e-3f);
  Eigen::ArrayXf scales = variances.pow(-0.25f);
  scales /= std::sqrt((scales.square() * variances).mean());
  Filter projection = zero_filter(inputs + 1, 1, round_up(kept, kChannelMultiple));
  Eigen::Map<Matrix> weights(projection.weights.data(), inputs + 1, projection.channels);
  weights.topLeftCorner(inputs, kept) = product(
      view(basis), eigen.eigenvectors().rightCols(kept).rowwise().reverse() * scales.matrix().asDiagonal());
  weights.row(inputs) = -mean * weights.topRows(inputs);
  return projection;
}

// What a map gives to the search and to the edge head.
struct Role {
  int search_channels, edge_channels;
  float energy;  // Its share of a searched cell's squared length.
};

// The coarsest map says most about the category. Those finer than the grid serve only the edges.
std::vector<Role> assign_roles(const std::vector<Cells>& maps, int categories) {
  const auto cells = [](const Cells& map) { return map.rows * map.cols; };
  const auto coarsest = std::min_element(maps.begin(), maps.end(),
                                         [&](const Cells& a, const Cells& b) { return cells(a) < cells(b); });
  std::vector<Role> roles(maps.size(), {0, 16, 0});
  if (coarsest == maps.begin()) {
    roles[0] = {categories > 1 ? 255 : 127, 64, 1};
  } else {
    roles[0] = {96, 32, 0.3f};
    roles[coarsest - maps.begin()] = {categories > 8 ? 351 : 223, 32, 0.7f};
  }
  return roles;
}

}  // namespace

Neck learn_reductions(const std::vector<TrainingPhoto>& photos, const PhotoLoader& load,
                      const TrainOptions& options, int categories) {
  constexpr int kCells = 8000, kMostInPhoto = 512;
  const auto chosen = choose_photos(photos, options.seed, std::clamp(16 * categories, 48, 320));
  if (chosen.empty()) throw TooFewBoxes("there are no photos to train on");
  const int count = static_cast<int>(chosen.size()), each = std::min(kMostInPhoto, kCells / count);
  std::vector<std::vector<Matrix>> samples(count);
  std::vector<std::vector<Cells>> shapes(count);
  parallel_for(count, options.threads, [&](int i) {
    const TrainingPhoto& photo = photos[chosen[i]];
    const LoadedPhoto loaded = load(chosen[i], std::max(photo.width, photo.height));
    for (const Grid& map : maps_of(loaded)) {
      const Cells& cells = shapes[i].emplace_back(checked_cells(map));
      samples[i].push_back(sample_cells(cells, photo, each, Random(options.seed ^ photo.key)));
    }
  });

  const auto roles = assign_roles(shapes.back(), categories);
  Neck neck;
  neck.patches = options.patches;
  neck.reductions.resize(roles.size());
  parallel_for(static_cast<int>(roles.size()), options.threads, [&](int map) {
    Matrix cells(count * each, shapes.back()[map].channels);
    for (int i = 0; i < count; ++i) {
      if (samples[i].size() != roles.size() || samples[i][map].cols() != cells.cols())
        throw Error("the photos' features have different numbers of channels");
      cells.middleRows(i * each, each) = samples[i][map];
    }
    const Role& role = roles[map];
    Reduction& reduction = neck.reductions[map];
    reduction.search_channels = std::min<int>(role.search_channels, cells.cols());
    reduction.search_gain = std::sqrt(role.energy / std::max(reduction.search_channels, 1));
    reduction.projection =
        principal_components(std::move(cells), std::max(role.search_channels, role.edge_channels));
    reduction.edge_channels = std::min(role.edge_channels, reduction.projection.channels);
  });
  return neck;
}

void record_photo_sizes(const std::vector<TrainingPhoto>& photos, Neck& neck) {
  std::vector<float> sizes;
  for (const TrainingPhoto& photo : photos) {
    if (photo.is_measured() && count_objects(photo) > 0)
      sizes.push_back(std::sqrt(1.f * photo.width * photo.height));
  }
  if (sizes.empty()) throw TooFewBoxes("there are no boxes to train on");
  std::sort(sizes.begin(), sizes.end());
  neck.min_photo_pixels = sizes[sizes.size() / 10];
  neck.max_photo_pixels = sizes[sizes.size() - 1 - sizes.size() / 10];
}

}  // namespace partloop
