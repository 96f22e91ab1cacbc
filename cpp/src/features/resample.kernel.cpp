#include "features/resample.kernel.hpp"

#include "simd/vec.hpp"

namespace partloop::PARTLOOP_TARGET {
namespace {

// A strip of kLanes output rows is kept transposed between the two passes, so that neither needs a gather
// and interleaved colours are separated at no cost. kTaps is 0 when the count is not a compile-time constant.

template <int kTaps, class Sample>
void resample_down(const Samples<Sample>& from, const Taps& down, int top, float* strip) {
  const int taps = kTaps ? kTaps : down.count;
  const std::ptrdiff_t stride = from.stride;
  const float* weights = down.weights + top * taps;
  const Sample* rows[kLanes];
  for (int row = 0; row < kLanes; ++row) rows[row] = from.data + down.first[top + row] * stride;

  const auto convert = [&](int at, auto read) {
    Vec block[kLanes];
    PARTLOOP_UNROLL for (int row = 0; row < kLanes; ++row) {
      block[row] = weights[row * taps] * read(rows[row] + at);
      for (int t = 1; t < taps; ++t)
        block[row] += weights[row * taps + t] * read(rows[row] + t * stride + at);
    }
    transpose(block);
    PARTLOOP_UNROLL for (int i = 0; i < kLanes; ++i) store(strip + (at + i) * kLanes, block[i]);
  };
  const int samples = from.samples;
  if (samples < kLanes) {
    return convert(0, [&](const Sample* source) {
      Sample partial[kLanes] = {};
      std::memcpy(partial, source, samples * sizeof(Sample));
      return widen(partial);
    });
  }
  // The last vector overlaps the one before, so that the caller's rows are never over-read.
  for (int at = 0; at < samples; at += kLanes) {
    convert(min(at, samples - kLanes), [](const Sample* source) { return widen(source); });
  }
}

template <int kTaps>
void resample_across(const float* strip, int step, const Taps& across, const Colours& to, float* out,
                     int rows) {
  const int taps = kTaps ? kTaps : across.count;
  const int width = to.width;
  const std::ptrdiff_t stride = 3 * to.stride;
  const int* first = across.first;
  const float* weights = across.weights;
  for (int x = 0; x < width; x += kLanes) {
    Vec block[kLanes];
    PARTLOOP_UNROLL for (int i = 0; i < kLanes; ++i) {
      const float* source = strip + first[x + i] * step;
      const float* weight = weights + (x + i) * taps;
      block[i] = weight[0] * load(source);
      for (int t = 1; t < taps; ++t) block[i] += weight[t] * load(source + t * step);
      // To the nearest 1/1024: HOG would magnify the rounding noise of a flat region into texture.
      block[i] = (block[i] + 8192.f) - 8192.f;
    }
    transpose(block);
    PARTLOOP_UNROLL for (int row = 0; row < kLanes; ++row) {
      if (row < rows) store(out + row * stride + x, block[row]);
    }
  }
}

template <class Sample>
void resample(const Samples<Sample>& from, const Taps& down, const Taps& across, const Colours& to, int begin,
              int end, float* strip) {
  constexpr int kUnrolled = 3;
  const decltype(&resample_down<0, Sample>) downs[] = {resample_down<0>, resample_down<1>, resample_down<2>,
                                                       resample_down<3>};
  const decltype(&resample_across<0>) acrosses[] = {resample_across<0>, resample_across<1>,
                                                    resample_across<2>, resample_across<3>};
  for (int top = begin; top < end; top += kLanes) {
    downs[down.count > kUnrolled ? 0 : down.count](from, down, top, strip);
    for (int c = 0; c < 3; ++c) {
      acrosses[across.count > kUnrolled ? 0 : across.count](strip + from.colour[c] * kLanes,
                                                            from.step * kLanes, across, to,
                                                            to.data + (3 * top + c) * to.stride, end - top);
    }
  }
}

}  // namespace

void resample_bytes(const Samples<std::uint8_t>& from, const Taps& down, const Taps& across,
                    const Colours& to, int begin, int end, float* scratch) {
  resample(from, down, across, to, begin, end, scratch);
}

void resample_floats(const Samples<float>& from, const Taps& down, const Taps& across, const Colours& to,
                     int begin, int end, float* scratch) {
  resample(from, down, across, to, begin, end, scratch);
}

}  // namespace partloop::PARTLOOP_TARGET
