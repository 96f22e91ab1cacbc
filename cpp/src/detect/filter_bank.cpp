#include "detect/filter_bank.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "detect/score.kernel.hpp"
#include "detect/spectrum.kernel.hpp"
#include "features/feature_map.hpp"

namespace partloop {
namespace {

// Tiles that share one pass over the filters' spectra.
constexpr int kBatch = 12;

// Rounds a group's spectra[slot][channel][block] into out[slot][pair][block], and sets each block's scale.
void round_spectra(const float* spectra, int channels, int blocks, ChannelPair* out, float* scales) {
  // A weight fits 16 bits, and the sum of a slot's products fits 32.
  constexpr float kLargest = 32000, kLargestSum = 64000;
  float factors[kFilterGroup], peaks[kFilterGroup] = {};
  for (int slot = 0; slot < kSlots; ++slot) {
    float sums[kFilterGroup] = {};
    for (int channel = 0; channel < channels; ++channel) {
      for (int b = 0; b < blocks; ++b) {
        const float size = std::abs(spectra[(slot * channels + channel) * blocks + b]);
        sums[b] += size;
        peaks[b] = std::max(peaks[b], size);
      }
    }
    for (int b = 0; b < blocks; ++b) peaks[b] = std::max(peaks[b], sums[b] * (kLargest / kLargestSum));
  }
  for (int b = 0; b < blocks; ++b) {
    factors[b] = kLargest / std::max(peaks[b], 1e-20f);
    scales[b] = 1 / (factors[b] * kTileScale);
  }
  const auto rounded = [](float value) { return static_cast<int>(value + 32768.5f) - 32768; };
  const int half = channels / 2 * blocks;
  for (int slot = 0; slot < kSlots; ++slot, spectra += half) {
    for (int pair = 0; pair < channels / 2; ++pair, spectra += blocks, out += blocks) {
      for (int b = 0; b < blocks; ++b)
        out[b] =
            rounded(spectra[half + b] * factors[b]) * 65536 + (rounded(spectra[b] * factors[b]) & 0xffff);
    }
  }
}

}  // namespace

ScoreMap::ScoreMap(int rows, int cols, float value)
    : memory(static_cast<std::size_t>(rows) * round_up(cols, 8)),
      plane{memory.data(), rows, cols, round_up(cols, 8)} {
  std::fill_n(plane.data, rows * plane.stride, value);
}

FilterBank::FilterBank(const std::vector<Cells>& filters) {
  std::vector<Cells> pieces;
  for (const Cells& filter : filters) {
    channels_ = filter.channels;
    first_block_.push_back(static_cast<int>(blocks_.size()));
    for (int y = 0; y < filter.rows; y += kBlock) {
      for (int x = 0; x < filter.cols; x += kBlock) {
        blocks_.push_back({x, y, 0});
        pieces.push_back({cell_at(filter, x, y), std::min(kBlock, filter.rows - y),
                          std::min(kBlock, filter.cols - x), channels_, filter.stride});
      }
    }
  }
  const int count = static_cast<int>(blocks_.size());
  first_block_.push_back(count);
  lanes_ = round_up(count, kFilterGroup / 2);
  spectra_.resize(static_cast<std::size_t>(lanes_) * kSlots * channels_ / 2);
  scales_.resize(lanes_);
  const Buffer unrounded(static_cast<std::size_t>(kFilterGroup) * kSlots * channels_);

  for (int first = 0; first < lanes_; first += kFilterGroup) {
    const int group = std::min(kFilterGroup, lanes_ - first);
    for (int channel = 0; channel < channels_; ++channel) {
      float weights[kBlock * kBlock * kFilterGroup] = {};
      for (int block = first; block < std::min(count, first + group); ++block) {
        for (int y = 0; y < pieces[block].rows; ++y) {
          for (int x = 0; x < pieces[block].cols; ++x) {
            const float weight = cell_at(pieces[block], x, y)[channel];
            weights[(y * kBlock + x) * group + block - first] = weight;
            if (channel == channels_ - 1) blocks_[block].outside += weight;
          }
        }
      }
      block_spectrum(packed_cells(weights, kBlock, kBlock, group), unrounded.data() + channel * group,
                     channels_ * group);
    }
    round_spectra(unrounded.data(), channels_, group,
                  &spectra_[static_cast<std::size_t>(first) * kSlots * channels_ / 2], &scales_[first]);
  }
}

FilterBank::Responses FilterBank::correlate(const Cells& cells, int overhang) const {
  if (blocks_.empty()) return {};
  // Tiles cover the positions at which a block touches the map; beyond them its response is constant.
  const int lead = std::min(overhang, kBlock - 1);
  const int tile_rows = (cells.rows + lead + kTileResponses - 1) / kTileResponses;
  const int tile_cols = (cells.cols + lead + kTileResponses - 1) / kTileResponses;
  const int bottom = tile_rows * kTileResponses - lead, right = tile_cols * kTileResponses - lead;
  const int rows = std::max(bottom, cells.rows + overhang), cols = cells.cols + overhang;

  Responses responses;
  responses.bank_ = this;
  responses.margin_ = overhang;
  responses.stride_ = overhang + std::max(right + kBlock - 1, cols);
  // An odd number of cache lines, since a tile writes to many planes at once.
  responses.plane_stride_ = ((overhang + rows) * responses.stride_ + 31) / 32 * 32 + 16;
  responses.memory_ = Buffer(lanes_ * responses.plane_stride_);

  const int pairs = channels_ / 2;
  const Buffer scratch(static_cast<std::size_t>(kBatch) * kSlots * (pairs + kFilterGroup));
  auto *tiles = reinterpret_cast<ChannelPair*>(scratch.data()), *products = tiles + kBatch * kSlots * pairs;
  Buffer edge;
  const auto tile_x = [&](int tile) { return tile % tile_cols * kTileResponses - lead; };
  const auto tile_y = [&](int tile) { return tile / tile_cols * kTileResponses - lead; };
  for (int start = 0; start < tile_rows * tile_cols; start += kBatch) {
    check_interrupt();
    const int count = std::min(kBatch, tile_rows * tile_cols - start);
    for (int t = 0; t < count; ++t) {
      tile_spectrum(view_cells(cells, Rect{tile_x(start + t), tile_y(start + t), kTile, kTile}, edge),
                    tiles + t * kSlots * pairs);
    }
    for (int first = 0; first < lanes_; first += kFilterGroup) {
      const int group = std::min(kFilterGroup, lanes_ - first);
      multiply_spectra(tiles, count, pairs, &spectra_[static_cast<std::size_t>(first) * kSlots * pairs],
                       group, products);
      for (int t = 0; t < count; ++t) {
        tile_responses(products + t * kSlots * group, &scales_[first], group,
                       responses.at(first, tile_x(start + t), tile_y(start + t)), responses.stride_,
                       responses.plane_stride_);
      }
    }
  }

  for (int block = 0; block < static_cast<int>(blocks_.size()); ++block) {
    // From the end of one row's tiles to the start of the next row's is one run of memory.
    float* from = responses.at(block, -overhang, -overhang);
    for (int y = -lead; y < bottom; ++y) {
      std::fill(from, responses.at(block, -lead, y), blocks_[block].outside);
      from = responses.at(block, right, y);
    }
    std::fill(from, responses.at(block + 1, -overhang, -overhang), blocks_[block].outside);
  }
  return responses;
}

float* FilterBank::Responses::at(int block, int x, int y) const {
  return memory_.data() + block * plane_stride_ + (y + margin_) * stride_ + x + margin_;
}

void FilterBank::Responses::add(int filter, int x, int y, const Plane& total) const {
  for (int block = bank_->first_block_[filter]; block < bank_->first_block_[filter + 1]; ++block) {
    add_plane(at(block, x + bank_->blocks_[block].x, y + bank_->blocks_[block].y), stride_, total);
  }
}

Plane FilterBank::Responses::of(int filter, const Rect& area, Buffer& scratch) const {
  const int block = bank_->first_block_[filter];
  if (bank_->first_block_[filter + 1] == block + 1)
    return {at(block, area.x, area.y), area.rows, area.cols, stride_};
  ScoreMap sum(area.rows, area.cols, 0);
  add(filter, area.x, area.y, sum.plane);
  scratch = std::move(sum.memory);
  return sum.plane;
}

}  // namespace partloop
