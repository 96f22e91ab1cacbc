// fuzz_model_reader [ROUNDS [SEED]]: damages model files, repairs their checksums so that the damage gets
// through, and detects with whatever loads. Anything but an Error or sound detections is a failure.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <random>

#include "base/digest.hpp"
#include "drawn_set.hpp"
#include "partloop/context.hpp"

namespace {

using namespace partloop;
using tests::Drawing;

constexpr std::size_t kHeaderBytes = 12, kChecksumBytes = 8;
std::mt19937 generator;

std::size_t below(std::size_t end) { return generator() % end; }

Filter random_filter(int rows, int cols, int channels) {
  Filter filter{rows, cols, channels, std::vector<float>(rows * cols * channels)};
  for (float& weight : filter.weights) weight = below(2001) / 1e4f - 0.1f;
  return filter;
}

context::Rescoring random_rescoring(int categories) {
  using namespace context;
  const auto weights = [](int rows, int cols) { return random_filter(rows, cols, 1).weights; };
  return {0,
          categories,
          kGates,
          weights(categories + 1, kGates),
          weights(categories + 1, kGates),
          weights(kGeometry, kHidden),
          weights(kHidden + 1, kGates)};
}

// Its edge head is that of a trained model, whose shape no public header gives.
std::shared_ptr<const Neck> small_neck() {
  const Drawing drawing(90, 90, true, 0);
  const std::vector<TrainingPhoto> photos{{1, 90, 90, drawing.boxes}};
  const auto load = [&](int, int) { return LoadedPhoto{drawing.image(), drawing.grid(), {}}; };
  Trainer trainer(Features::kDeep, std::size_t{1} << 28);
  TrainOptions options;
  options.patches = 64;
  options.neck = trainer.compute_features(photos, load, options);
  Neck neck = *trainer.fit_edges(photos, load, options);
  const EdgeHead trained = neck.heads[neck.heads[0].layers.empty()];
  neck.heads = {trained, {}, {}};
  return std::make_shared<const Neck>(neck);
}

// Every text is four bytes long, so that every field stays aligned.
Model random_model(Features features) {
  const bool deep = features == Features::kDeep;
  const int channels = deep ? 8 : 32;
  Category category;
  category.name = "ring";
  category.slope = 1;
  category.memory = {{7}, {{0, {}}}, 5};
  if (deep) category.grid = {64, random_filter(Drawing::kChannels + 1, 1, channels), 0.5f, 2};
  static const auto neck = small_neck();
  if (deep && below(3) == 0) category.grid.neck = neck;
  for (int count = 1 + below(2); count > 0; --count) {
    Component& component = category.components.emplace_back();
    component.root = random_filter((deep ? 3 : 1) + below(4), (deep ? 3 : 1) + below(4), channels);
    for (int parts = below(3); parts > 0; --parts) {
      const Filter filter = random_filter(1 + below(3), 1 + below(3), channels);
      component.parts.push_back({filter, int(below(3)), int(below(3)), {0.1f, 0, 0.1f, 0}});
    }
    const std::size_t inputs = 2 * component.parts.size() + 3 + below(2) * component.root.weights.size();
    component.regression = random_filter(4, inputs, 1).weights;
  }
  Model model{features, deep ? "name" : "", deep ? "hash" : "", {category}};
  if (below(3) == 0) {
    model.categories.emplace_back(category).name = "twin";
    model.rescorings.push_back(random_rescoring(2));
  }
  return model;
}

// Most words are weights, which matter least; sizes, counts and settings are whole or round numbers.
std::size_t pick_word(const std::string& body) {
  const bool any = below(5) == 0;
  for (;;) {
    const std::size_t at = kHeaderBytes + 4 * below((body.size() - kHeaderBytes) / 4);
    std::uint32_t word;
    std::memcpy(&word, &body[at], 4);
    if (any || word < 0x10000 || (word & 0xffff) == 0 || below(100) == 0) return at;
  }
}

void mutate(std::string& body) {
  using Limits = std::numeric_limits<float>;
  const std::int32_t integers[] = {0,  1,  2,  3,  5,   8,     16,        31,       63,
                                   64, 65, -1, -2, -64, 65536, INT32_MAX, INT32_MIN};
  const float floats[] = {
      -1, 1, 0.999f, 1e-30f, 1e-4f, 1e4f, 1e9f, -1e9f, 3e38f, Limits::infinity(), Limits::quiet_NaN()};
  const std::size_t at = pick_word(body), kind = below(10);
  if (kind < 5) {
    std::memcpy(&body[at], &integers[below(std::size(integers))], 4);
  } else if (kind < 8) {
    std::memcpy(&body[at], &floats[below(std::size(floats))], 4);
  } else if (kind < 9) {
    body[at + below(4)] ^= static_cast<char>(1 << below(8));
  } else if (below(2)) {
    body.erase(at + 4, below(64));
  } else {
    body.insert(at, body.substr(pick_word(body), below(64)));
  }
}

std::string damaged(const Model& model) {
  std::string bytes = serialize(model);
  bytes.resize(bytes.size() - kChecksumBytes);
  for (int count = 1 + below(3); count > 0; --count) mutate(bytes);
  const std::uint64_t checksum = digest(bytes.data(), bytes.size());
  return bytes.append(reinterpret_cast<const char*>(&checksum), kChecksumBytes);
}

bool detects_soundly(const Detector& detector) {
  // The edge head runs on every window of a random model, so a neck gets a small drawing.
  const int longest = detector.model().categories[0].grid.neck ? 14 : 90;
  const Drawing drawing(1 + below(longest), 1 + below(longest), false, generator());
  DetectOptions options;
  options.exact = below(2);
  options.top = 3 * below(2);
  for (const Detection& found : detect(detector, drawing, options)) {
    const Box& box = found.box;
    const bool inside = box.x1 >= 0 && box.y1 >= 0 && box.x2 <= drawing.width && box.y2 <= drawing.height;
    if (!inside || !(box.x1 < box.x2 && box.y1 < box.y2) || !std::isfinite(found.score)) return false;
  }
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  const int rounds = count > 1 ? std::stoi(arguments[1]) : 1000,
            seed = count > 2 ? std::stoi(arguments[2]) : 1;
  const auto sets = instruction_sets();
  int used = 0;
  for (int round = 0; round < rounds; ++round) {
    // Seeded afresh, so that one round can be repeated alone.
    generator.seed(seed + round);
    use_instruction_set(sets[below(sets.size())]);
    const std::string bytes = damaged(random_model(below(2) ? Features::kHog : Features::kDeep));
    try {
      if (!detects_soundly(Detector(deserialize(bytes)))) {
        std::printf("FAILED: not_finite detections; repeat with: fuzz_model_reader 1 %d\n", seed + round);
        return 1;
      }
      ++used;
    } catch (const Error&) {
    }
  }
  std::printf("%d of %d damaged models loaded and detected; the rest were refused\n", used, rounds);
  return rounds >= 100 && used < rounds / 10;
}
