// What both forms of the pairwise term share: geometry, softmax and the iterations. For kernel files only.
#pragma once

#include <Eigen/Core>

#include "base/parallel.hpp"
#include "context/mean_field.kernel.hpp"
#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using View = Eigen::Map<const Matrix>;
using Output = Eigen::Map<Matrix>;
using Rows = Eigen::Ref<const Matrix>;

inline Matrix softmax(const Rows& scores) {
  Matrix shares(scores.rows(), scores.cols());
  for (Eigen::Index i = 0; i < scores.rows(); ++i) {
    // The floor prevents denormals, which are slow.
    shares.row(i) = (scores.row(i).array() - scores.row(i).maxCoeff()).max(-40.f).exp();
    shares.row(i) *= 1 / shares.row(i).sum();
  }
  return shares;
}

/// Carries a gradient from softmax's result back to its argument.
inline Matrix through_softmax(const Rows& shares, const Rows& gradient) {
  const Eigen::VectorXf mean = shares.cwiseProduct(gradient).rowwise().sum();
  return shares.cwiseProduct(gradient.colwise() - mean);
}

class Geometry {
 public:
  using Pairs = Eigen::Matrix<float, Eigen::Dynamic, context::kGeometry>;

  Geometry(const float* boxes, int count) {
    const View corners(boxes, count, 4);
    low_ = corners.leftCols<2>();
    size_ = (corners.rightCols<2>() - corners.leftCols<2>()).array().max(1e-4f);
    log_size_ = size_.log();
  }

  /// r_ij for `count` regions i from `first` on, and within each for every j.
  Pairs pairs(int first, int count) const {
    const auto regions = low_.rows();
    Pairs all(count * regions, context::kGeometry);
    for (int i = first; i < first + count; ++i) {
      auto r = all.middleRows((i - first) * regions, regions).array();
      r.col(0) = 1;
      for (int axis = 0; axis < 2; ++axis) {
        const auto low = low_.col(axis), size = size_.col(axis);
        const auto offset = 2 * (low - low(i)) + size - size(i);
        r.col(1 + axis) = 2 * offset / (size + size(i) + offset.abs());
        r.col(3 + axis) = log_size_.col(axis) - log_size_(i, axis);
        r.col(5 + axis) = ((low + size).min(low(i) + size(i)) - low.max(low(i))).max(0.f);
      }
      r.col(1) = r.col(1).abs();
      r.col(5) *= 2 * r.col(6);
      r.col(6) = r.col(5) / (size_.col(0) * size_.col(1));
      r.col(5) *= 1 / (size_(i, 0) * size_(i, 1));
      r.col(8) = log_size_.col(0) - log_size_.col(1);
      r.col(7) = r(i, 8);
      r.col(10) = 0.5f * (log_size_.col(0) + log_size_.col(1)) + 2;
      r.col(9) = r(i, 10);
      r.col(11) = 3 * (low_.col(1) - low_(i, 1));
      r.col(12) = r.col(11) + 3 * (size_.col(1) - size_(i, 1));
      r.col(13) = r.col(3).abs() + r.col(4).abs() - 1;
      r.col(14) = __builtin_logf(regions) - 2;
    }
    return all;
  }

 private:
  Eigen::ArrayX2f low_, size_, log_size_;
};

/// The cross-entropy of `scores`; writes its gradient.
inline double cross_entropy(const Rows& scores, const View& targets, Matrix& gradient) {
  gradient = softmax(scores);
  double loss = 0;
  for (Eigen::Index i = 0; i < scores.rows(); ++i) {
    const float log_total = scores.row(i).maxCoeff() - __builtin_logf(gradient.row(i).maxCoeff());
    loss += (targets.row(i).array() * (log_total - scores.row(i).array())).sum();
    gradient.row(i) = gradient.row(i) * targets.row(i).sum() - targets.row(i);
  }
  return loss;
}

/// Pairwise gives `messages(step, scores)`, carries a gradient back through them with
/// `backward(step, scores, gradient)`, last step first, and weighs f by `unary_weight()`.
template <class Pairwise>
double iterate(const context::Field& field, const FieldJob& job) {
  const int count = job.count, steps = count > 1 ? field.iterations : 0;
  const View unary(job.unary, count, field.classes);
  Output out(job.out, count, field.classes);
  Pairwise pairwise(field, job);

  Matrix history((steps + 1) * count, field.classes);
  const auto scores = [&](int step) { return history.middleRows(step * count, count); };
  scores(0) = unary;
  for (int step = 0; step < steps; ++step) {
    scores(step + 1) = pairwise.unary_weight() * unary + pairwise.messages(step, scores(step));
  }
  if (!job.targets) {
    out = scores(steps);
    return 0;
  }

  Matrix gradient;
  const double loss = cross_entropy(scores(steps), View(job.targets, count, field.classes), gradient);
  out.setZero();
  for (int step = steps - 1; step >= 0; --step) {
    out += pairwise.unary_weight() * gradient;
    gradient = pairwise.backward(step, scores(step), gradient);
  }
  out += gradient;
  return loss;
}

}  // namespace partloop::PARTLOOP_TARGET
