#include "train/regression.hpp"

#include <Eigen/Cholesky>

#include "base/matrix.kernel.hpp"
#include "base/parallel.hpp"
#include "detect/suppress.hpp"
#include "train/mirror.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Row {
  int shape, fold;
  float weight;
  std::vector<float> inputs;
  std::array<float, 4> offsets;
};

Row make_row(const Job& job, const Search& search, const Window& window, const Box& truth, bool mirrored) {
  const Component& component = search.category.components[window.component];
  const WindowFeatures window_features = search.features_under(window);
  const Box box = search.box(window);
  const float width = regression_unit(box.width()), height = regression_unit(box.height());
  const auto parts =
      part_boxes(component, window_features, place(component, search.category.reach, window_features));
  Row row{job.encoding.shape_of(window.component),
          0,
          1,
          regression_inputs(box, window_features, parts, true),
          {(truth.x1 - box.x1) / width, (truth.y1 - box.y1) / height, (truth.x2 - box.x2) / width,
           (truth.y2 - box.y2) / height}};
  if (mirrored) {
    mirror_regression_inputs(job.encoding.features, component, row.inputs.data(), row.inputs.size());
    row.offsets = {-row.offsets[2], row.offsets[1], -row.offsets[0], row.offsets[3]};
  }
  return row;
}

std::vector<Row> sample_rows(const Job& job, const Category& category) {
  constexpr int kRows = 1000, kMostPerObject = 12, kCandidates = 4;
  const int per_object = std::clamp(kRows / job.objects, 1, kMostPerObject);
  int room = kRows;
  const auto photos = job.select(
      0, [&](int i) { return std::exchange(room, room - per_object * job.photos[i].objects) > 0; });
  const auto scanner = make_scanner(job.encoding.features, category);
  std::vector<std::vector<Row>> by_photo(job.photos.size());
  job.each(photos, [&](int index) {
    const JobPhoto& photo = job.photos[index];
    Random random(job.seed ^ photo.key);
    job.search(*scanner, photo, [&](const Search& search) {
      for (const LabelledBox& label : photo.boxes) {
        if (label.ignore || static_cast<int>(by_photo[index].size()) >= kRows) continue;
        const auto near = search.overlapping(label.box, job.encoding.recipe.regression_iou);
        for (int i = 0; i < per_object && !near.empty(); ++i) {
          std::vector<Window> candidates(kCandidates);
          for (Window& candidate : candidates) candidate = near[random.below(near.size())];
          const Window window = search.best_of(std::move(candidates));
          const bool mirrored = job.encoding.is_mirrored(window.component);
          Row& row = by_photo[index].emplace_back(make_row(job, search, window, label.box, mirrored));
          row.fold = photo.fold;
          row.weight = label.weight;
        }
      }
    });
  });
  std::vector<Row> rows;
  for (auto& some : by_photo) std::move(some.begin(), some.end(), std::back_inserter(rows));
  return rows;
}

}  // namespace

// There are fewer rows than inputs, so it is solved through the rows' Gram matrix, which the folds share.
struct BoxRegression::Problem {
  Matrix inputs, offsets, gram;
  Eigen::RowVectorXf scales;
  std::vector<int> folds;
};

BoxRegression::BoxRegression(const Job& job, const Category& category)
    : job_(job), shapes_(job.encoding.shapes(category)) {
  const std::vector<Row> rows = sample_rows(job, category);
  parallel_for(static_cast<int>(shapes_.size()), job.threads, [&](int shape) {
    const Component& component = job.encoding.shape(category, shape);
    const int count = static_cast<int>(
        std::count_if(rows.begin(), rows.end(), [&](const Row& row) { return row.shape == shape; }));
    const int features = static_cast<int>(component.root.weights.size()),
              columns = 2 * static_cast<int>(component.parts.size()) + 3 + features;
    auto problem = std::make_shared<Problem>(Problem{Matrix(count, columns),
                                                     Matrix(count, 4),
                                                     Matrix(count, count),
                                                     Eigen::RowVectorXf::Ones(columns),
                                                     {}});
    problem->scales.tail(features) *= job.encoding.recipe.regression_feature_factor;
    for (const Row& row : rows) {
      if (row.shape != shape) continue;
      const auto at = static_cast<Eigen::Index>(problem->folds.size());
      problem->inputs.row(at) = std::sqrt(row.weight) * problem->scales.cwiseProduct(Eigen::RowVectorXf::Map(
                                                            row.inputs.data(), columns));
      problem->offsets.row(at) = std::sqrt(row.weight) * Eigen::RowVector4f::Map(row.offsets.data());
      problem->folds.push_back(row.fold);
    }
    if (count > 0) {
      multiply(MatrixView{problem->inputs.data(), count, columns, columns},
               MatrixView{problem->inputs.data(), count, columns, columns, true}, problem->gram.data(),
               count);
    }
    shapes_[shape] = std::move(problem);
  });
}

void BoxRegression::fit(Category& category, int skipped_fold) const {
  for (int shape = 0; shape < static_cast<int>(shapes_.size()); ++shape) {
    const Problem& problem = *shapes_[shape];
    std::vector<int> used;
    for (int row = 0; row < static_cast<int>(problem.folds.size()); ++row) {
      if (problem.folds[row] != skipped_fold) used.push_back(row);
    }
    Component component = job_.encoding.shape(category, shape);
    component.regression.clear();
    if (!used.empty()) {
      Eigen::MatrixXf gram = problem.gram(used, used);
      gram.diagonal().array() += job_.encoding.recipe.regression_ridge;
      const Eigen::MatrixXf duals = gram.llt().solve(Eigen::MatrixXf(problem.offsets(used, Eigen::all)));
      Matrix weights = Matrix::Zero(4, problem.inputs.cols());
      for (std::size_t i = 0; i < used.size(); ++i)
        weights.noalias() += duals.row(i).transpose() * problem.inputs.row(used[i]);
      weights *= problem.scales.asDiagonal();
      if (weights.allFinite()) component.regression.assign(weights.data(), weights.data() + weights.size());
    }
    job_.encoding.set_shape(category, shape, std::move(component));
  }
}

}  // namespace partloop
