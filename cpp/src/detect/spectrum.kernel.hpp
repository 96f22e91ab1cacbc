// Correlation in the frequency domain, a small tile at a time.
//
// A 16x16 tile of cells yields 11x11 responses of a 6x6 filter. With Gauss's three-multiplication complex
// product, a tile's spectrum is 382 real "slots", and each slot is one matrix product over the channels:
// 3.2 multiplications for a response and channel, where direct correlation takes 36.
// The products are in 16-bit integers, of which a CPU multiplies twice as many as floats.
#pragma once

#include <cstdint>

#include "base/cells.hpp"
#include "simd/dispatch.hpp"

namespace partloop {

constexpr int kTile = 16, kBlock = 6, kTileResponses = kTile - kBlock + 1;
constexpr int kSlots = 382;

/// Filters are handled in groups of this many; the last group may be half as large.
constexpr int kFilterGroup = 16;

/// Two 16-bit integers: channel c in the low half, and channel c + channels / 2 in the high half.
using ChannelPair = std::int32_t;

/// A tile's slots are multiplied by this. With features from -1 to 1, they then fit 16 bits.
constexpr float kTileScale = 127;

/// Writes the slots of a 16x16 tile to out[slot][pair]. It has a multiple of 16 channels.
PARTLOOP_KERNEL(void, tile_spectrum, (const Cells& tile, ChannelPair* out))

/// Writes the slots of a 6x6 block whose "channels" are a group's filters to out[slot * stride + filter].
PARTLOOP_KERNEL(void, block_spectrum, (const Cells& block, float* out, std::ptrdiff_t stride))

/// tiles[tile][slot][pair] times group[slot][pair][filter], into out[tile][slot][filter].
PARTLOOP_KERNEL(void, multiply_spectra,
                (const ChannelPair* tiles, int count, int pairs, const ChannelPair* group, int filters,
                 std::int32_t* out))

/// Writes one tile's 11x11 responses for each of `filters`, times its entry in `scales`. Their planes are
/// `plane_stride` apart. Overwrites the five columns to their right.
PARTLOOP_KERNEL(void, tile_responses,
                (const std::int32_t* product, const float* scales, int filters, float* out,
                 std::ptrdiff_t stride, std::ptrdiff_t plane_stride))

}  // namespace partloop
