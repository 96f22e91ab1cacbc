#include "train/edge_training.hpp"

#include <algorithm>
#include <cmath>

#include "base/geometry.hpp"
#include "base/parallel.hpp"
#include "train/edge_gradient.hpp"
#include "train/plan.hpp"
#include "train/random.hpp"

namespace partloop {
namespace {

using namespace edge;

// A batch is split into this many parts whatever the number of threads, so that the result is the same.
constexpr int kBatchParts = 4, kSamplesInPart = 6;
// Of the photos with boxes, as many are used as have this many patches: about 100 MB.
constexpr int kMostPatches = 700'000;

struct Example {
  std::shared_ptr<const FeatureStore::Packed> features;
  Box box;               // In shares of its photo.
  double weight_so_far;  // Its own weight and those of the examples before it.
};

using Examples = std::vector<Example>;

// For each of the neck's heads.
std::array<Examples, 3> gather_examples(const Neck& neck, const std::vector<TrainingPhoto>& photos,
                                        const PhotoLoader& load, const TrainOptions& options,
                                        FeatureStore& store) {
  std::vector<std::tuple<bool, std::uint64_t, int>> order;  // Measured photos first.
  for (int i = 0; i < static_cast<int>(photos.size()); ++i) {
    if (count_objects(photos[i]) > 0)
      order.emplace_back(!photos[i].is_measured(), Random(photos[i].key ^ options.seed).next(), i);
  }
  std::sort(order.begin(), order.end());
  std::vector<int> chosen;
  for (int patches = 0; chosen.size() < order.size() && patches < kMostPatches;)
    patches += photos[chosen.emplace_back(std::get<2>(order[chosen.size()]))].patches;

  const GridRequests request(neck, load);
  std::vector<std::shared_ptr<const FeatureStore::Packed>> features(chosen.size());
  parallel_for(static_cast<int>(chosen.size()), options.threads,
               [&](int i) { features[i] = store.get_packed(request(photos[chosen[i]], chosen[i])); });
  std::array<Examples, 3> examples;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const TrainingPhoto& photo = photos[chosen[i]];
    for (const LabelledBox& label : photo.boxes) {
      for (int head = 0; head < 3 && !label.ignore; ++head) {
        Examples& some = examples[head];
        if (head == head_without(photo)) continue;
        some.push_back({features[i], stretch(label.box, 1.f / photo.width, 1.f / photo.height),
                        label.weight + (some.empty() ? 0 : some.back().weight_so_far)});
      }
    }
  }
  return examples;
}

EdgeHead random_head(const Neck& neck, Random& random) {
  EdgeHead head = zero_head(neck);
  for (int layer = 0; layer < kLayers; ++layer) {
    Filter& filter = head.layers[layer];
    const float deviation = 0.58f / std::sqrt(filter.rows - 1.f);
    std::generate(filter.weights.begin(), filter.weights.end() - filter.channels,
                  [&] { return deviation * random.normal(); });
  }
  return head;
}

// A box such as the search might give for this object.
Box jittered(const Box& box, Random& random) {
  constexpr float kDeviation = 0.135f, kLargest = 0.35f;
  const float deviation = kDeviation * (0.3f + 1.1f * random.uniform());
  const auto move = [&](float side) {
    return side * std::clamp(deviation * random.normal(), -kLargest, kLargest);
  };
  return clip({box.x1 + move(box.width()), box.y1 + move(box.height()), box.x2 + move(box.width()),
               box.y2 + move(box.height())},
              1, 1);
}

// With a few hundred boxes the head would learn them by heart. So each sample is turned or mirrored in one of
// the eight ways, and loses some of its channels: more, the fewer the boxes.
void augment(std::vector<float>& input, std::array<float, 4>& targets, int boxes, Random& random) {
  const float dropout = std::clamp(50.f / boxes, 0.05f, 0.2f);
  const int channels = static_cast<int>(input.size()) / kCells, way = static_cast<int>(random.below(8));
  std::vector<float> gains(channels, 1);
  for (int c = 0; c + 1 < channels; ++c) gains[c] = random.uniform() < dropout ? 0 : 1 / (1 - dropout);
  const std::vector<float> before = input;
  for (int cell = 0; cell < kCells; ++cell) {
    int x = cell % kSide, y = cell / kSide;
    if (way & 1) x = kSide - 1 - x;
    if (way & 2) y = kSide - 1 - y;
    if (way & 4) std::swap(x, y);
    std::transform(gains.begin(), gains.end(), &before[cell * channels], &input[(y * kSide + x) * channels],
                   std::multiplies());
  }
  if (way & 1) std::swap(targets[0], targets[2]);
  if (way & 2) std::swap(targets[1], targets[3]);
  if (way & 4) targets = {targets[1], targets[0], targets[3], targets[2]};
}

void add_sample(const Examples& examples, const EdgeHead& head, EdgePass& pass, EdgeGradient& gradient,
                Random& random) {
  const double drawn = random.uniform() * examples.back().weight_so_far;
  const Example& example = *std::partition_point(
      examples.begin(), examples.end() - 1, [&](const Example& one) { return one.weight_so_far <= drawn; });
  const Box &truth = example.box, box = jittered(truth, random);
  if (!has_area(box)) return;
  std::array<float, 4> targets{(box.x2 - truth.x1) / box.width(), (box.y2 - truth.y1) / box.height(),
                               (truth.x2 - box.x1) / box.width(), (truth.y2 - box.y1) / box.height()};
  pass.sample(FeatureStore::unpack_maps(*example.features), box);
  augment(pass.input, targets, pass.neck.boxes, random);
  pass.run(head);
  gradient.add(pass, targets);
}

// AdamW (Loshchilov and Hutter 2019), with a rate that rises briefly and then falls to zero.
void optimise(const Neck& neck, const Examples& examples, int steps, int threads, Random& random,
              EdgeHead& head, const std::function<void()>& after_step) {
  constexpr float kRate = 0.01f, kDecay = 0.05f, kMomentum = 0.9f, kSquareMomentum = 0.98f, kWarmUp = 20;
  std::vector<EdgePass> passes(kBatchParts, EdgePass(neck));
  std::vector<EdgeGradient> gradients(kBatchParts, EdgeGradient(neck));
  EdgeHead means = zero_head(neck), squares = means;
  for (int step = 1; step <= steps; ++step) {
    const std::uint64_t seed = random.next();
    parallel_for(kBatchParts, threads, [&](int part) {
      Random own(Random(seed + part).next());
      gradients[part].start(head);
      for (int i = 0; i < kSamplesInPart; ++i) add_sample(examples, head, passes[part], gradients[part], own);
    });
    const float rate = kRate * std::min(step / kWarmUp, 1.f) * (1 - (step - 1.f) / steps);
    // Adam's bias correction, folded into the step size.
    const float size =
        rate * std::sqrt(1 - std::pow(kSquareMomentum, step)) / (1 - std::pow(kMomentum, step));
    for (std::size_t layer = 0; layer < head.layers.size(); ++layer) {
      std::vector<float>&weights = head.layers[layer].weights,
      &total = gradients[0].sum.layers[layer].weights;
      for (int part = 1; part < kBatchParts; ++part) {
        std::transform(total.begin(), total.end(), gradients[part].sum.layers[layer].weights.begin(),
                       total.begin(), std::plus());
      }
      float *mean = means.layers[layer].weights.data(), *square = squares.layers[layer].weights.data();
      for (std::size_t i = 0; i < weights.size(); ++i) {
        // The constants keep the moments of unused weights from becoming subnormal, which is slow.
        mean[i] = kMomentum * mean[i] + (1 - kMomentum) * total[i] + 1e-20f;
        square[i] = kSquareMomentum * square[i] + (1 - kSquareMomentum) * total[i] * total[i] + 1e-14f;
        weights[i] -= rate * kDecay * weights[i] + size * mean[i] / std::sqrt(square[i]);
      }
    }
    after_step();
  }
}

}  // namespace

int head_without(const TrainingPhoto& photo) {
  return static_cast<int>(Random(photo.original ? photo.original : photo.key).next() % 3);
}

Neck with_edge_heads(Neck neck, const std::vector<TrainingPhoto>& photos, const PhotoLoader& load,
                     const TrainOptions& options, FeatureStore& store) {
  const int boxes = neck.boxes;
  const auto examples = gather_examples(neck, photos, load, options, store);
  const int steps = static_cast<int>(std::min({32 * std::sqrt(1.0 * boxes), 5.0 * boxes, 1200.0}));
  double done = 0;
  const auto report = [&] {
    if (options.progress) options.progress(++done / (3 * steps));
  };
  Random random(options.seed);
  for (int index = 0; index < 3; ++index) {
    if (examples[index].empty()) continue;
    EdgeHead& head = neck.heads[index] = random_head(neck, random);
    optimise(neck, examples[index], steps, options.threads, random, head, report);
  }
  return neck;
}

}  // namespace partloop
