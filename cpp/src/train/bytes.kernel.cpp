#include "train/bytes.kernel.hpp"

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {

float quantise(const float* __restrict values, std::size_t length, std::int8_t* __restrict bytes) {
  Vec peaks[2] = {};
  for (std::size_t i = 0; i < length; i += kLanes) {
    const Vec raised = max(peaks[0], abs(load(values + i)));
    peaks[0] = peaks[1];
    peaks[1] = raised;
  }
  float peak = 1e-20f;
  for (int lane = 0; lane < kLanes; ++lane) peak = max(peak, max(peaks[0][lane], peaks[1][lane]));
  const float inverse = 127 / peak;
  for (std::size_t i = 0; i < length; ++i) {
    bytes[i] = static_cast<std::int8_t>(static_cast<int>(values[i] * inverse + 128.5f) - 128);
  }
  return peak / 127;
}

void dequantise(const std::int8_t* bytes, std::size_t length, float scale, float* values) {
  for (std::size_t i = 0; i < length; i += kLanes) store(values + i, scale * widen(bytes + i));
}

float dot_bytes(const std::int8_t* bytes, std::size_t length, const float* weights) {
  constexpr int kChains = 8;
  Vec sums[kChains] = {}, total{};
  std::size_t i = 0;
  for (; i + kChains * kLanes <= length; i += kChains * kLanes) {
    __builtin_prefetch(bytes + i + 1024);
    PARTLOOP_UNROLL for (int k = 0; k < kChains; ++k) {
      sums[k] += widen(bytes + i + k * kLanes) * load(weights + i + k * kLanes);
    }
  }
  for (; i < length; i += kLanes) total += widen(bytes + i) * load(weights + i);
  PARTLOOP_UNROLL for (int k = 0; k < kChains; ++k) total += sums[k];
  return sum(total);
}

void add_bytes(const std::int8_t* bytes, std::size_t length, float scale, float* weights) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < length; i += kLanes)
    store(weights + i, load(weights + i) + scale * widen(bytes + i));
}

float square_bytes(const std::int8_t* bytes, std::size_t length) {
  Vec total{};
  for (std::size_t i = 0; i < length; i += kLanes) total += widen(bytes + i) * widen(bytes + i);
  return sum(total);
}

}  // namespace partloop::PARTLOOP_TARGET
