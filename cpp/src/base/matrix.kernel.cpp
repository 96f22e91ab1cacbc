#include "base/matrix.kernel.hpp"

#include <Eigen/Core>

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {

void multiply(const MatrixView& left, const MatrixView& right, float* out, std::ptrdiff_t stride) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  const Eigen::Map<const Matrix, 0, Stride> a(left.data, left.rows, left.cols, Stride(left.stride));
  const Eigen::Map<const Matrix, 0, Stride> b(right.data, right.rows, right.cols, Stride(right.stride));
  Eigen::Map<Matrix, 0, Stride> product(out, left.transposed ? left.cols : left.rows,
                                        right.transposed ? right.rows : right.cols, Stride(stride));
  if (left.transposed) {
    product.noalias() = a.transpose() * b;
  } else if (right.transposed) {
    product.noalias() = a * b.transpose();
  } else {
    product.noalias() = a * b;
  }
}

namespace {

template <int kVectors>
PARTLOOP_INLINE void mix_some(const float* rows, std::ptrdiff_t stride, const float* weights, int count,
                              float* out) {
  Vec sums[kVectors] = {};
  for (int i = 0; i < count; ++i) {
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] +=
        weights[i] * load(rows + i * stride + v * kLanes);
  }
  PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) store(out + v * kLanes, sums[v]);
}

}  // namespace

void mix_rows(const float* rows, std::ptrdiff_t stride, const float* weights, int count, int length,
              float* out) {
  int at = 0;
  for (; at + 8 * kLanes <= length; at += 8 * kLanes)
    mix_some<8>(rows + at, stride, weights, count, out + at);
  for (; at < length; at += kLanes) mix_some<1>(rows + at, stride, weights, count, out + at);
}

}  // namespace partloop::PARTLOOP_TARGET
