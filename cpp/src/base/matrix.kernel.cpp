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

template <int kRows, int kVectors>
PARTLOOP_INLINE void add_block(const float* left, std::ptrdiff_t row_stride, std::ptrdiff_t col_stride,
                               const float* right, int depth, int cols, float* out, std::ptrdiff_t stride) {
  Vec sums[kRows][kVectors] = {};
  for (int k = 0; k < depth; ++k, left += col_stride, right += cols) {
    PARTLOOP_UNROLL for (int row = 0; row < kRows; ++row) {
      const Vec factor = splat(left[row * row_stride]);
      PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] += factor * load(right + v * kLanes);
    }
  }
  PARTLOOP_UNROLL for (int row = 0; row < kRows; ++row) {
    PARTLOOP_UNROLL for (int v = 0; v < kVectors; ++v) {
      float* at = out + row * stride + v * kLanes;
      store(at, load(at) + sums[row][v]);
    }
  }
}

template <int kVectors>
void add_columns(const Strided& left, const float* right, int rows, int depth, int cols, float* out,
                 std::ptrdiff_t stride) {
  constexpr int kRows = kVectors == 3 ? 4 : 6;
  int row = 0;
  for (; row + kRows <= rows; row += kRows) {
    add_block<kRows, kVectors>(left.data + row * left.row_stride, left.row_stride, left.col_stride, right,
                               depth, cols, out + row * stride, stride);
  }
  for (; row < rows; ++row) {
    add_block<1, kVectors>(left.data + row * left.row_stride, 0, left.col_stride, right, depth, cols,
                           out + row * stride, stride);
  }
}

}  // namespace

void multiply_add(const Strided& left, const float* right, int rows, int depth, int cols, float* out,
                  std::ptrdiff_t stride) {
  for (int col = 0; col < cols;) {
    const int remaining = (cols - col) / kLanes, vectors = remaining == 4 ? 2 : min(remaining, 3);
    const auto add = vectors == 3 ? add_columns<3> : vectors == 2 ? add_columns<2> : add_columns<1>;
    add(left, right + col, rows, depth, cols, out + col, stride);
    col += vectors * kLanes;
  }
}

void mix_rows(const float* rows, std::ptrdiff_t stride, const float* weights, int count, int length,
              float* out) {
  int at = 0;
  for (; at + 8 * kLanes <= length; at += 8 * kLanes)
    mix_some<8>(rows + at, stride, weights, count, out + at);
  for (; at < length; at += kLanes) mix_some<1>(rows + at, stride, weights, count, out + at);
}

}  // namespace partloop::PARTLOOP_TARGET
