// Trains and detects through the public headers alone, with both kinds of feature.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "drawn_set.hpp"

namespace {

using namespace partloop;
using tests::Drawing;

int failures = 0;

void check(bool passed, const char* claim) {
  if (!passed) std::printf("FAILED: %s\n", claim), ++failures;
}

template <class Work>
bool refuses(Work work) {
  try {
    work();
  } catch (const Error&) {
    return true;
  }
  return false;
}

float iou(const Box& a, const Box& b) {
  const float shared = std::max(0.f, std::min(a.x2, b.x2) - std::max(a.x1, b.x1)) *
                       std::max(0.f, std::min(a.y2, b.y2) - std::max(a.y1, b.y1));
  return shared / (a.area() + b.area() - shared);
}

// Sizes are odd and differ, and the last photos are too small to hold anything.
Model train(Features features, int count, int threads, const Model* earlier = nullptr) {
  std::vector<Drawing> drawings;
  for (int i = 0; i < count; ++i) drawings.emplace_back(97 + 3 * i, 111 - i, i % 3 != 0, i);
  drawings.emplace_back(1, 1, false, 0);
  drawings.emplace_back(131, 7, false, 0);
  std::vector<TrainingPhoto> photos;
  for (const Drawing& drawing : drawings) {
    photos.push_back({1000u * drawing.width + drawing.height, drawing.width, drawing.height, drawing.boxes});
  }
  const auto load = [&](int photo, int) {
    return LoadedPhoto{drawings[photo].image(), drawings[photo].grid(), {}};
  };
  TrainOptions options;
  options.patches = 196;
  options.threads = threads;
  if (earlier) options.warm_start = &earlier->categories[0];
  const TrainResult result = Trainer(features, std::size_t{1} << 30).train("ring", photos, load, options);
  check(result.warm_started == (earlier != nullptr), "a warm start is used when it is given");
  const std::string backbone = features == Features::kDeep ? "colours" : "";
  return {features, backbone, backbone, {result.category}};
}

void finds_new_rings(const Detector& detector) {
  int right = 0;
  for (int seed = 100; seed < 110; ++seed) {
    const Drawing drawing(133, 101, true, seed);
    const auto found = detect(detector, drawing, {});
    right += !found.empty() && iou(found[0].box, drawing.boxes[0].box) >= 0.5f;
  }
  check(right >= 8, "rings are found in new pictures");
}

void takes_any_size(const Detector& detector) {
  const int sides[] = {1, 2, 7, 23, 39, 40, 41, 65, 127};
  for (const int width : sides) {
    for (const int height : sides) {
      const Drawing drawing(width, height, false, width);
      DetectOptions options;
      options.top = 3;
      options.exact = (width + height) % 4 < 2;
      options.threads = 1 + height % 2;
      for (const Detection& found : detect(detector, drawing, options)) {
        const Box& box = found.box;
        check(std::isfinite(found.score), "scores are finite");
        check(0 <= box.x1 && box.x1 < box.x2 && box.x2 <= width && 0 <= box.y1 && box.y1 < box.y2 &&
                  box.y2 <= height,
              "boxes lie in the photo");
      }
    }
  }
}

void reads_every_layout(const Detector& detector) {
  const Drawing drawing(101, 93, true, 7);
  const int stride = 4 * drawing.width + 5;
  std::vector<std::uint8_t> bottom_up(stride * drawing.height - 5);
  std::uint8_t* top = &bottom_up[stride * (drawing.height - 1)];
  for (int at = 0; at < drawing.width * drawing.height; ++at) {
    const std::uint8_t* rgb = &drawing.pixels[3 * at];
    std::reverse_copy(rgb, rgb + 3, top - at / drawing.width * stride + at % drawing.width * 4);
  }
  const auto expected = detector.detect(drawing.image());
  const auto found = detector.detect(Image{top, drawing.width, drawing.height, -stride, PixelFormat::kBgra});
  check(!found.empty() && found.size() == expected.size() && found[0].score == expected[0].score,
        "bottom-up BGRA rows with padding read like packed RGB");
  check(refuses([&] { detector.detect(Image{nullptr, 10, 10}); }), "null pixels are refused");
  check(refuses([&] { detector.detect(Image{top, 10, 10, 29}); }), "a short stride is refused");
  check(refuses([&] { detector.detect(Image{top, -1, 10}); }), "a negative width is refused");
}

void stops_when_interrupted(Features features) {
  int polls = 0;
  const InterruptScope scope([&] {
    if (++polls > 3) throw Error("interrupted");
  });
  check(refuses([&] { train(features, 12, 2); }), "an interrupt leaves training as an exception");
}

}  // namespace

int main() {
  for (const Features features : {Features::kHog, Features::kDeep}) {
    const Model model = train(features, 12, 1);
    check(serialize(train(features, 12, 3)) == serialize(model),
          "the thread count does not change the model");
    finds_new_rings(Detector(train(features, 14, 1, &model)));
    stops_when_interrupted(features);
    const Detector detector(deserialize(serialize(model)));
    for (const std::string& name : instruction_sets()) {
      use_instruction_set(name);
      finds_new_rings(detector);
      takes_any_size(detector);
      if (features == Features::kHog) reads_every_layout(detector);
    }
  }
  return failures > 0;
}
