// The edge head's forward pass, for detection and for training.
//
// The reduced maps are sampled on a square grid over a box and its surroundings. A 1x1 and a residual 3x3
// convolution follow. The mean and the maximum of each column, and of each row, give two profiles. Each is
// read in both directions by the same three 1-D convolutions, which give a distribution over the position of
// the edge that lies ahead. The edge is placed at its mean.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/matrix.kernel.hpp"
#include "features/feature_map.hpp"
#include "partloop/model.hpp"
#include "partloop/photo.hpp"

namespace partloop {

namespace edge {

/// Positions along an axis. They span the box and `kMargin` of its side before and after it.
constexpr int kBins = 16;
constexpr float kMargin = 0.3f, kBinSize = (1 + 2 * kMargin) / kBins;
/// The sampled grid has one more cell all round, for the 3x3 convolution.
constexpr int kSide = kBins + 2, kCells = kSide * kSide;
constexpr int kPlaneChannels = 24, kProfileChannels = 2 * kPlaneChannels, kHiddenChannels = 32;
/// The four profiles lie in one sequence, each with this many zeros before and after it.
constexpr int kPad = 2, kProfileLength = kBins + 2 * kPad, kSequence = 4 * kProfileLength;

/// An untrained head leaves each edge about where it is.
constexpr float kPriorSlope = 6;
constexpr float kOutsideGain = 3;

enum Layer { kPointwise, kSpatial, kFirst, kSecond, kLast, kLayers };

/// The centre of a bin, with the box's near edge at 0 and the edge ahead at 1.
constexpr float position(int bin) { return (bin + 0.5f) * kBinSize - kMargin; }

/// Where a bin of an edge's profile lies in the sequence. The edges are x1, y1, x2 and y2.
constexpr int in_sequence(int edge, int bin) { return edge * kProfileLength + kPad + bin; }

/// The cell of the grid that is the `across`th of those pooled into a bin of an edge's profile.
constexpr int pooled_cell(int edge, int bin, int across) {
  const int along = edge < 2 ? kBins - 1 - bin : bin;
  return edge % 2 ? (along + 1) * kSide + across + 1 : (across + 1) * kSide + along + 1;
}

}  // namespace edge

/// A convolution over positions that lie in one packed sequence. A grid's rows follow one another in it.
struct Convolution {
  int inputs, outputs;
  int rows, width;   ///< Of the kernel.
  int first, count;  ///< The positions that it computes.

  /// Where a row of the kernel starts to read, for position `first`.
  int input_offset(int row) const { return (first + (row - rows / 2) * edge::kSide - width / 2) * inputs; }
  int depth() const { return width * inputs; }
};

/// The shapes of the layers, for this many input channels.
std::array<Convolution, edge::kLayers> edge_convolutions(int inputs);

/// The neck's edge channels, and one that is positive outside the photo.
int edge_inputs(const Neck& neck);

/// The heads that look at a box, each starting from the mean of the boxes so far.
std::vector<int> heads_in_turn(const Neck& neck, std::optional<int> only = {});

/// A head of the right shape for the neck.
EdgeHead zero_head(const Neck& neck);

/// One box's pass through the head. It can be used again for other boxes.
struct EdgePass {
  explicit EdgePass(const Neck& neck);

  /// Fills `input`. The box is in shares of the photo that the maps cover.
  void sample(const std::vector<FeatureMap>& maps, const Box& box);
  /// From `input` to all that follows.
  void run(const EdgeHead& head);

  const Neck& neck;
  const std::array<Convolution, edge::kLayers> convolutions;
  std::vector<float> input, profiles;
  std::array<std::vector<float>, edge::kLayers> outputs;  ///< After the ReLU, where there is one.
  std::vector<float> plane;                               ///< The sum of the first two outputs.
  std::array<std::array<float, edge::kBins>, 4> probabilities{};
  std::array<float, 4> means{};  ///< As in `edge::position`.
  float spread = 0;              ///< The mean absolute deviation of the four distributions.
};

/// The box with the edges that the pass found.
Box moved_box(const Box& box, const EdgePass& pass);

}  // namespace partloop
