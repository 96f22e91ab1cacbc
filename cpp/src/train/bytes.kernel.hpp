// Vectors stored as bytes times one scale. Lengths are multiples of 8.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/dispatch.hpp"

namespace partloop {

/// Returns the scale.
PARTLOOP_KERNEL(float, quantise, (const float* values, std::size_t length, std::int8_t* bytes))
PARTLOOP_KERNEL(void, dequantise, (const std::int8_t* bytes, std::size_t length, float scale, float* values))
PARTLOOP_KERNEL(float, dot_bytes, (const std::int8_t* bytes, std::size_t length, const float* weights))
PARTLOOP_KERNEL(void, add_bytes, (const std::int8_t* bytes, std::size_t length, float scale, float* weights))
PARTLOOP_KERNEL(float, square_bytes, (const std::int8_t* bytes, std::size_t length))

}  // namespace partloop
