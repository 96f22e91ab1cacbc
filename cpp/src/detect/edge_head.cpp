#include "detect/edge_head.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/geometry.hpp"
#include "detect/star.hpp"
#include "features/grid.hpp"

namespace partloop {

using namespace edge;

namespace {

void convolve(const Convolution& shape, const Filter& layer, const float* input, float* output, bool relu) {
  float* out = output + shape.first * shape.outputs;
  const float* bias = &layer.weights[layer.weights.size() - shape.outputs];
  for (int i = 0; i < shape.count; ++i) std::copy_n(bias, shape.outputs, out + i * shape.outputs);
  for (int row = 0; row < shape.rows; ++row) {
    multiply_add(Strided{input + shape.input_offset(row), shape.inputs, 1},
                 &layer.weights[row * shape.depth() * shape.outputs], shape.count, shape.depth(),
                 shape.outputs, out, shape.outputs);
  }
  if (!relu) return;
  std::transform(out, out + shape.count * shape.outputs, out,
                 [](float value) { return std::max(value, 0.f); });
}

void clear_padding(std::vector<float>& sequence, int channels) {
  for (int edge = 0; edge < 4; ++edge) {
    for (int bin : {-kPad, kBins})
      std::fill_n(&sequence[in_sequence(edge, bin) * channels], kPad * channels, 0.f);
  }
}

void pool_profiles(const std::vector<float>& plane, std::vector<float>& profiles) {
  for (int edge = 2; edge < 4; ++edge) {
    for (int bin = 0; bin < kBins; ++bin) {
      float pooled[kProfileChannels] = {};
      for (int across = 0; across < kBins; ++across) {
        const float* cell = &plane[pooled_cell(edge, bin, across) * kPlaneChannels];
#pragma omp simd
        for (int c = 0; c < kPlaneChannels; ++c) {
          const float value = cell[c], most = pooled[kPlaneChannels + c];
          pooled[c] += value * (1.f / kBins);
          pooled[kPlaneChannels + c] = value > most ? value : most;
        }
      }
      for (int at : {in_sequence(edge, bin), in_sequence(edge - 2, kBins - 1 - bin)})
        std::copy_n(pooled, kProfileChannels, &profiles[at * kProfileChannels]);
    }
  }
}

}  // namespace

std::array<Convolution, kLayers> edge_convolutions(int inputs) {
  constexpr int kInner = kSequence - 2 * kPad;
  // Only the first output of the last layer is used; the others fill a vector.
  return {{{inputs, kPlaneChannels, 1, 1, 0, kCells},
           {kPlaneChannels, kPlaneChannels, 3, 3, kSide + 1, kCells - 2 * (kSide + 1)},
           {kProfileChannels, kHiddenChannels, 1, 3, kPad, kInner},
           {kHiddenChannels, kHiddenChannels, 1, 5, kPad, kInner},
           {kHiddenChannels, kChannelMultiple, 1, 1, kPad, kInner}}};
}

int edge_inputs(const Neck& neck) {
  int total = 1;
  for (const Reduction& reduction : neck.reductions) total += reduction.edge_channels;
  return total;
}

std::vector<int> heads_in_turn(const Neck& neck, std::optional<int> only) {
  // Where photos are crowded, a third look would cost much time.
  constexpr std::size_t kCrowd = 6;
  const bool crowded = static_cast<std::size_t>(neck.boxes) > kCrowd * neck.photos.size();
  std::vector<int> heads;
  for (int turn = 0; turn < (only || crowded ? 2 : 3); ++turn) {
    if (!neck.heads[only.value_or(turn)].layers.empty()) heads.push_back(only.value_or(turn));
  }
  return heads;
}

EdgeHead zero_head(const Neck& neck) {
  EdgeHead head;
  for (const Convolution& shape : edge_convolutions(edge_inputs(neck)))
    head.layers.push_back(zero_filter(shape.rows * shape.depth() + 1, 1, shape.outputs));
  head.layers.push_back(zero_filter(1, 1, kBins));  // A bias for each bin.
  return head;
}

EdgePass::EdgePass(const Neck& neck)
    : neck(neck),
      convolutions(edge_convolutions(edge_inputs(neck))),
      input(kCells * edge_inputs(neck)),
      profiles(kSequence * kProfileChannels),
      plane(kCells * kPlaneChannels) {
  for (int layer = 0; layer < kLayers; ++layer)
    outputs[layer].resize((layer < kFirst ? kCells : kSequence) * convolutions[layer].outputs);
}

void EdgePass::sample(const std::vector<FeatureMap>& maps, const Box& box) {
  constexpr float kBorder = kMargin + kBinSize;
  const float border_x = kBorder * box.width(), border_y = kBorder * box.height();
  const Box area{box.x1 - border_x, box.y1 - border_y, box.x2 + border_x, box.y2 + border_y};
  const int stride = convolutions[kPointwise].inputs;
  float* out = input.data();
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const Cells& map = maps[i].cells;
    const int channels = neck.reductions[i].edge_channels;
    if (channels == 0) continue;
    const Box cells = stretch(area, map.cols, map.rows);
    pool(map, AxisPooling(cells.x1, cells.x2, kSide, map.cols, Weighting::kLinear),
         AxisPooling(cells.y1, cells.y2, kSide, map.rows, Weighting::kLinear), channels, out, stride);
    out += channels;
  }
  float across[kSide], down[kSide];
  const float step_x = area.width() / kSide, step_y = area.height() / kSide;
  for (int i = 0; i < kSide; ++i) {
    across[i] = share_inside(area.x1 + i * step_x, area.x1 + (i + 1) * step_x, 1);
    down[i] = share_inside(area.y1 + i * step_y, area.y1 + (i + 1) * step_y, 1);
  }
  for (int cell = 0; cell < kCells; ++cell)
    out[cell * stride] = kOutsideGain * (1 - across[cell % kSide] * down[cell / kSide]);
}

void EdgePass::run(const EdgeHead& head) {
  const auto apply = [&](Layer layer, const std::vector<float>& from) {
    convolve(convolutions[layer], head.layers[layer], from.data(), outputs[layer].data(), layer != kLast);
  };
  apply(kPointwise, input);
  apply(kSpatial, outputs[kPointwise]);
  std::transform(outputs[kPointwise].begin(), outputs[kPointwise].end(), outputs[kSpatial].begin(),
                 plane.begin(), std::plus());
  pool_profiles(plane, profiles);
  apply(kFirst, profiles);
  clear_padding(outputs[kFirst], kHiddenChannels);
  apply(kSecond, outputs[kFirst]);
  apply(kLast, outputs[kSecond]);

  spread = 0;
  for (int edge = 0; edge < 4; ++edge) {
    auto& shares = probabilities[edge];
    for (int bin = 0; bin < kBins; ++bin) {
      shares[bin] = outputs[kLast][in_sequence(edge, bin) * kChannelMultiple] +
                    head.layers[kLayers].weights[bin] - kPriorSlope * std::abs(position(bin) - 1);
    }
    const float highest = *std::max_element(shares.begin(), shares.end());
    float total = 0, &mean = means[edge] = 0;
    for (float& share : shares) total += share = std::exp(share - highest);
    for (int bin = 0; bin < kBins; ++bin) mean += (shares[bin] /= total) * position(bin);
    for (int bin = 0; bin < kBins; ++bin) spread += shares[bin] * std::abs(position(bin) - mean) / 4;
  }
}

Box moved_box(const Box& box, const EdgePass& pass) {
  return {box.x2 - pass.means[0] * box.width(), box.y2 - pass.means[1] * box.height(),
          box.x1 + pass.means[2] * box.width(), box.y1 + pass.means[3] * box.height()};
}

}  // namespace partloop
