// Separable resampling of a three-colour picture.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/dispatch.hpp"

namespace partloop {

/// Colour c of pixel (x, y) is data[y * stride + x * step + colour[c]]. A row holds `samples` values.
template <class Sample>
struct Samples {
  const Sample* data;
  std::ptrdiff_t stride;
  int samples, step, colour[3];
};

/// Three float planes whose rows alternate: colour c of row y starts at data + (3 * y + c) * stride.
/// The stride is a multiple of 8 and leaves at least 8 floats after each row.
struct Colours {
  float* data;
  int width, height;
  std::ptrdiff_t stride;
};

/// Output i is the sum over t < count of weights[i * count + t] * input[first[i] + t].
/// Both arrays go on to a multiple of 8 outputs.
struct Taps {
  const int* first;
  const float* weights;
  int count;
};

/// Writes rows [begin, end) of `to`; `begin` is a multiple of 8. `scratch` holds 8 * (samples + 8) floats.
PARTLOOP_KERNEL(void, resample_bytes,
                (const Samples<std::uint8_t>& from, const Taps& down, const Taps& across, const Colours& to,
                 int begin, int end, float* scratch))
PARTLOOP_KERNEL(void, resample_floats,
                (const Samples<float>& from, const Taps& down, const Taps& across, const Colours& to,
                 int begin, int end, float* scratch))

}  // namespace partloop
