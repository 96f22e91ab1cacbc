#include "train/edge_gradient.hpp"

#include <algorithm>
#include <cmath>

namespace partloop {

using namespace edge;

EdgeGradient::EdgeGradient(const Neck& neck) : sum(zero_head(neck)) {
  const EdgePass shapes(neck);
  deltas_ = shapes.outputs;
  profile_deltas_ = shapes.profiles;
}

void EdgeGradient::start(const EdgeHead& head) {
  for (Filter& layer : sum.layers) std::fill(layer.weights.begin(), layer.weights.end(), 0.f);
  const auto convolutions = edge_convolutions(0);
  for (int layer = kSpatial; layer < kLayers; ++layer) {
    const Convolution& shape = convolutions[layer];
    const int depth = shape.depth(), outputs = shape.outputs;
    transposed_[layer].resize(shape.rows * depth * outputs);
    const float* weight = head.layers[layer].weights.data();
    for (int row = 0; row < shape.rows; ++row) {
      for (int in = 0; in < depth; ++in) {
        for (int out = 0; out < outputs; ++out)
          transposed_[layer][(row * outputs + out) * depth + in] = *weight++;
      }
    }
  }
}

// Adds to the layer's gradient and, if `to_input` is given, to the deltas of its input.
void EdgeGradient::back_through(Layer layer, const EdgePass& pass, const std::vector<float>& input,
                                float* to_input) {
  const Convolution& shape = pass.convolutions[layer];
  const int depth = shape.depth(), outputs = shape.outputs;
  float* const deltas = &deltas_[layer][shape.first * outputs];
  if (layer != kLast) {
    const float* after_relu = &pass.outputs[layer][shape.first * outputs];
    std::transform(deltas, deltas + shape.count * outputs, after_relu, deltas,
                   [](float delta, float output) { return output > 0 ? delta : 0; });
  }
  float* gradient = sum.layers[layer].weights.data();
  for (int row = 0; row < shape.rows; ++row, gradient += depth * outputs) {
    const int offset = shape.input_offset(row);
    multiply_add(Strided{&input[offset], 1, shape.inputs}, deltas, depth, shape.count, outputs, gradient,
                 outputs);
    if (!to_input) continue;
    multiply_add(Strided{deltas, outputs, 1}, &transposed_[layer][row * outputs * depth], shape.count,
                 outputs, depth, to_input + offset, shape.inputs);
  }
  const float one = 1;
  multiply_add(Strided{&one, 0, 0}, deltas, 1, shape.count, outputs, gradient, outputs);
}

// The plane is the sum of the first two layers' outputs, so both get its deltas.
void EdgeGradient::back_through_profiles(const EdgePass& pass) {
  for (int edge = 2; edge < 4; ++edge) {
    for (int bin = 0; bin < kBins; ++bin) {
      const int ahead = in_sequence(edge, bin) * kProfileChannels,
                behind = in_sequence(edge - 2, kBins - 1 - bin) * kProfileChannels;
      float deltas[kProfileChannels];
      for (int c = 0; c < kProfileChannels; ++c)
        deltas[c] = profile_deltas_[ahead + c] + profile_deltas_[behind + c];
      const float* highest = &pass.profiles[ahead + kPlaneChannels];
      for (int across = 0; across < kBins; ++across) {
        const int cell = pooled_cell(edge, bin, across) * kPlaneChannels;
        const float* values = &pass.plane[cell];
        float* out = &deltas_[kSpatial][cell];
#pragma omp simd
        for (int c = 0; c < kPlaneChannels; ++c) {
          const float if_highest = deltas[kPlaneChannels + c];
          out[c] += deltas[c] * (1.f / kBins) + (values[c] == highest[c] ? if_highest : 0);
        }
      }
    }
  }
  deltas_[kPointwise] = deltas_[kSpatial];
}

void EdgeGradient::add(const EdgePass& pass, const std::array<float, 4>& targets) {
  constexpr float kCrossEntropyShare = 0.08f;
  for (auto& deltas : deltas_) std::fill(deltas.begin(), deltas.end(), 0.f);
  std::fill(profile_deltas_.begin(), profile_deltas_.end(), 0.f);
  for (int edge = 0; edge < 4; ++edge) {
    const float target = std::clamp(targets[edge], position(0), position(kBins - 1)), mean = pass.means[edge];
    for (int bin = 0; bin < kBins; ++bin) {
      const float share = pass.probabilities[edge][bin];
      const float wanted = std::max(0.f, 1 - std::abs(position(bin) - target) / kBinSize);
      const float delta =
          (mean > target ? 1 : -1) * share * (position(bin) - mean) + kCrossEntropyShare * (share - wanted);
      deltas_[kLast][in_sequence(edge, bin) * kChannelMultiple] = delta;
      sum.layers[kLayers].weights[bin] += delta;
    }
  }
  back_through(kLast, pass, pass.outputs[kSecond], deltas_[kSecond].data());
  back_through(kSecond, pass, pass.outputs[kFirst], deltas_[kFirst].data());
  back_through(kFirst, pass, pass.profiles, profile_deltas_.data());
  back_through_profiles(pass);
  back_through(kSpatial, pass, pass.outputs[kPointwise], deltas_[kPointwise].data());
  back_through(kPointwise, pass, pass.input, nullptr);
}

}  // namespace partloop
