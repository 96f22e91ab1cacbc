#include "features/picture.hpp"

#include <algorithm>
#include <vector>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "partloop/runtime.hpp"

namespace partloop {
namespace {

constexpr int kMaxSide = 1 << 17;

// std::floor is a library call in portable code.
int floor_of(double value) { return static_cast<int>(value) - (value < static_cast<int>(value)); }

class TapTable {
 public:
  // Spreads [from, to) of an axis of `inputs` samples over `outputs`.
  TapTable(int inputs, double from, double to, int outputs) {
    const double ratio = (to - from) / outputs;
    const double width = std::max(ratio, 1.0);  // A box one sample wide interpolates linearly.
    const auto start = [&](int i) { return from + i * ratio + (ratio - width) / 2; };
    const double per_width = 1 / width;
    constexpr double kSliver = 1e-3;
    const auto first_of = [&](int i) { return floor_of(start(i) + kSliver); };
    const auto last_of = [&](int i) { return -floor_of(kSliver - start(i) - width) - 1; };
    for (int i = 0; i < outputs; ++i) count_ = std::max(count_, last_of(i) - first_of(i) + 1);
    count_ = std::min(count_, inputs);

    first_.resize(round_up(outputs, 8));
    weights_.resize(first_.size() * count_);
    for (int i = 0; i < outputs; ++i) {
      const double low = start(i);
      first_[i] = std::clamp(first_of(i), 0, inputs - count_);
      for (int j = first_of(i), last = last_of(i); j <= last; ++j) {
        const double overlap = std::min(j + 1.0, low + width) - std::max<double>(j, low);
        weights_[i * count_ + std::clamp(j, 0, inputs - 1) - first_[i]] +=
            static_cast<float>(overlap * per_width);
      }
    }
  }

  Taps taps() const { return {first_.data(), weights_.data(), count_}; }

 private:
  int count_ = 1;
  std::vector<int> first_;
  std::vector<float> weights_;
};

Samples<std::uint8_t> samples_of(const Image& image) {
  const bool grey = image.format == PixelFormat::kGrey;
  const bool alpha = image.format == PixelFormat::kRgba || image.format == PixelFormat::kBgra;
  const int red = image.format == PixelFormat::kBgr || image.format == PixelFormat::kBgra ? 2 : 0;
  const int step = grey ? 1 : alpha ? 4 : 3, row = image.width * step;
  return {
      image.pixels, image.stride ? image.stride : row, row, step, {red, grey ? 0 : 1, grey ? 0 : 2 - red}};
}

template <class Sample>
Picture resample(const Samples<Sample>& from, int from_width, int from_height, const Box& area, int width,
                 int height, int threads) {
  const int stride = round_up(width, 8) + 8;
  Picture picture{Buffer(std::size_t{3} * stride * height)};
  const Colours to = picture.colours = {picture.memory.data(), width, height, stride};
  if (width == 0 || height == 0) return picture;

  const TapTable down(from_height, area.y1, area.y2, height), across(from_width, area.x1, area.x2, width);
  constexpr int kBand = 128;
  parallel_for((height + kBand - 1) / kBand, threads, [&](int band) {
    const Buffer strip(std::size_t{8} * (from.samples + 8));
    const int begin = band * kBand, end = std::min(height, begin + kBand);
    for (int row = 3 * begin; row < 3 * end; ++row)
      std::fill_n(to.data + (row + 1) * to.stride - 16, 16, 0.f);
    if constexpr (std::is_same_v<Sample, float>) {
      resample_floats(from, down.taps(), across.taps(), to, begin, end, strip.data());
    } else {
      resample_bytes(from, down.taps(), across.taps(), to, begin, end, strip.data());
    }
  });
  return picture;
}

}  // namespace

void validate(const Image& image) {
  if (!image.pixels || image.width < 1 || image.height < 1) throw Error("the photo has no pixels");
  if (std::max(image.width, image.height) > kMaxSide ||
      static_cast<std::int64_t>(image.width) * image.height > kMaxPixels) {
    throw Error("the photo is " + std::to_string(image.width) + "x" + std::to_string(image.height) +
                ", past the limit of " + std::to_string(kMaxPixels / 1'000'000) + " megapixels or " +
                std::to_string(kMaxSide) + " pixels a side");
  }
  const auto samples = samples_of(image);
  if (std::abs(samples.stride) < samples.samples) throw Error("the photo's stride is shorter than its rows");
}

Image crop(const Image& image, const Rect& area) {
  const auto samples = samples_of(image);
  return {image.pixels + area.y * samples.stride + area.x * samples.step, area.cols, area.rows,
          samples.stride, image.format};
}

Picture resize(const Image& image, const Box& area, int width, int height, int threads) {
  return resample(samples_of(image), image.width, image.height, area, width, height, threads);
}

Picture resize(const Picture& picture, double scale) {
  const Colours& from = picture.colours;
  const int stride = static_cast<int>(from.stride);
  const Samples<float> samples{from.data, 3 * stride, 3 * stride, 1, {0, stride, 2 * stride}};
  return resample(samples, from.width, from.height, whole(from.width, from.height), scaled(from.width, scale),
                  scaled(from.height, scale), 1);
}

}  // namespace partloop
