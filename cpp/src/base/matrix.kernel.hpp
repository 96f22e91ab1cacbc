// Dense products, through Eigen.
#pragma once

#include <cstddef>

#include "simd/dispatch.hpp"

namespace partloop {

/// A row-major matrix, or if `transposed` the transpose of one; `rows` and `cols` are as stored.
struct MatrixView {
  const float* data;
  int rows, cols;
  std::ptrdiff_t stride;
  bool transposed = false;
};

/// out = left * right, row-major. At most one of the two is transposed.
PARTLOOP_KERNEL(void, multiply,
                (const MatrixView& left, const MatrixView& right, float* out, std::ptrdiff_t stride))

/// A matrix whose rows may overlap in memory, as the windows of a convolution do.
struct Strided {
  const float* data;
  std::ptrdiff_t row_stride, col_stride;
};

/// out += left * right, for small matrices. `left` is rows x depth, and `right` is depth x cols and packed,
/// `cols` a multiple of 8. The rows of `out` may overlap.
PARTLOOP_KERNEL(void, multiply_add,
                (const Strided& left, const float* right, int rows, int depth, int cols, float* out,
                 std::ptrdiff_t stride))

/// out = the sum over i < count of weights[i] * rows[i * stride ...], `length` a multiple of 8.
PARTLOOP_KERNEL(void, mix_rows,
                (const float* rows, std::ptrdiff_t stride, const float* weights, int count, int length,
                 float* out))

}  // namespace partloop
