// Mean field in a CRF that links every pair of a photo's regions (Kurosawa et al.), and its gradient.
//
// Region i has a score f_i(k) for each class k. From s_i = f_i and with p = softmax(s), each iteration sets
//   s_i(k) = a f_i(k) + b sum_{j != i} sum_l p_j(l) g_kl(i, j).
// A lone region keeps f. All matrices are row-major and packed, and belong to the caller.
#pragma once

#include <array>
#include <cstddef>

namespace partloop::context {

constexpr int kMaxRegions = 2000;  ///< In one photo.

/// r_ij, the geometry of a pair: 1; the distance across and the offset down, each over the summed sizes and
/// squashed; the log ratios of width and of height; how much of each box the other covers; each one's log
/// aspect; each one's log area; the offsets of the tops and of the bottoms; how unlike the sizes are; the log
/// of the number of regions. The paper's network sees only the first five.
constexpr int kGeometry = 15, kPaperGeometry = 5;
constexpr int kHidden = 64, kGates = 16;

enum class Form {
  /// g_kl = sum_d own[k][d] phi_ij[d mod 16] other[l][d]. The gates phi_ij = e_ij / (1 + sum_j e_ij), with
  /// e_ij = exp([relu(r_ij geometry), 1] output), stop many similar regions from outweighing f.
  /// `geometry` is 15 x 64 and `output` 65 x 16; a = 1 and b = 2.
  /// An iteration is exact, and costs O(n classes width + n^2 width).
  kFactored,
  /// The paper's: g_kl = output . relu(own[k] + other[l] + r_ij geometry), a = n - 1 and b = 1.
  /// `geometry` is 5 x width and `output` 1 x width. An iteration costs O(n^2 classes^2 width), or
  /// O(n^2 classes samples width).
  kNetwork,
};

/// The weights of g, or their gradient. `own` and `other` are classes x width.
template <class Float>
struct Weights {
  Float *own, *other, *geometry, *output;
};

struct Field {
  Form form = Form::kFactored;
  int classes = 0;
  int width = 0;  ///< A multiple of 16.
  int iterations = 2;
  Weights<const float> weights{};
  /// kNetwork only. If positive, the sum over l becomes the mean over this many Gumbel-softmax samples.
  int samples = 0;
  float temperature = 1;
};

/// How many floats `own`, `other`, `geometry` and `output` hold.
std::array<std::size_t, 4> weight_counts(const Field& field);

/// The regions of several photos, one photo after another.
struct Regions {
  int photos = 0;
  const int* starts = nullptr;   ///< Photo p has regions starts[p] ... starts[p + 1] - 1; starts[0] is 0.
  const float* boxes = nullptr;  ///< regions x (x1, y1, x2, y2), as shares of the photo's width and height.
  const float* unary = nullptr;  ///< regions x classes: f.
  const float* noise = nullptr;  ///< regions x iterations x samples x classes: standard Gumbel draws.
};

/// Writes the last s, regions x classes. Throws Error for sizes that are out of range.
void infer(const Field& field, const Regions& regions, float* scores, int threads = 1);

/// Returns -sum targets * log softmax(s), and writes its gradient. `targets` and `unary_gradient` are
/// regions x classes; a row of zeros leaves a region out of the loss. `threads` does not change the result.
double loss_and_gradient(const Field& field, const Regions& regions, const float* targets,
                         float* unary_gradient, const Weights<float>& gradient, int threads = 1);

}  // namespace partloop::context
