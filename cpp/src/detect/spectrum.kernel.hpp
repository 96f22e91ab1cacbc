// Correlation in the frequency domain, a small tile at a time.
//
// A 16x16 tile of cells yields 11x11 responses of a 6x6 filter. With Gauss's three-multiplication complex
// product, a tile's spectrum is 382 real "slots", and each slot is one matrix product over the channels:
// 3.2 multiplications for a response and channel, where direct correlation takes 36.
#pragma once

#include "base/cells.hpp"
#include "simd/dispatch.hpp"

namespace partloop {

constexpr int kTile = 16, kBlock = 6, kTileResponses = kTile - kBlock + 1;
constexpr int kSlots = 382;

/// Filters are handled in groups of this many; the last group may be half as large.
constexpr int kFilterGroup = 16;

/// Writes the slots of a 16x16 tile to out[slot * channels + channel].
PARTLOOP_KERNEL(void, tile_spectrum, (const Cells& tile, float* out))

/// Writes the slots of a 6x6 block whose "channels" are a group's filters to out[slot * stride + filter].
PARTLOOP_KERNEL(void, block_spectrum, (const Cells& block, float* out, std::ptrdiff_t stride))

/// tiles[tile][slot][channel] times group[slot][channel][filter], into out[tile][slot][filter].
PARTLOOP_KERNEL(void, multiply_spectra,
                (const float* tiles, int count, int channels, const float* group, int filters, float* out))

/// Writes one tile's 11x11 responses for each of `filters`, their planes `plane_stride` apart, and
/// overwrites the five columns to their right.
PARTLOOP_KERNEL(void, tile_responses,
                (const float* product, int filters, float* out, std::ptrdiff_t stride,
                 std::ptrdiff_t plane_stride))

}  // namespace partloop
