#include "partloop/rescoring.hpp"

#include <algorithm>
#include <cmath>

#include "context/evidence.hpp"
#include "partloop/context.hpp"
#include "partloop/runtime.hpp"

namespace partloop::context {
namespace {

Field field_of(const Rescoring& r) {
  return {Form::kFactored,
          r.count + 1,
          r.width,
          kRescoringIterations,
          {r.own.data(), r.other.data(), r.geometry.data(), r.output.data()}};
}

}  // namespace

void validate(const Rescoring& rescoring) {
  const auto require = [](bool condition) {
    if (!condition) throw Error("the model is not valid: its context weights are not finite or do not fit");
  };
  require(rescoring.count > 0 && rescoring.count < 1 << 16 && rescoring.width > 0 &&
          rescoring.width % kGates == 0);
  const auto counts = weight_counts(field_of(rescoring));
  auto count = counts.begin();
  for (const auto* part : {&rescoring.own, &rescoring.other, &rescoring.geometry, &rescoring.output}) {
    require(part->size() == *count++);
    require(std::all_of(part->begin(), part->end(), [](float value) { return std::abs(value) <= 1e3f; }));
  }
}

Evidence choose_evidence(const std::vector<Prediction>& predictions, int categories) {
  std::vector<int> order, taken(std::max(categories, 0));
  for (std::size_t index = 0; index < predictions.size(); ++index) {
    const Prediction& prediction = predictions[index];
    if (prediction.category < 0 || prediction.category >= categories)
      throw Error("a category is out of range");
    if (prediction.log_odds >= kLogOddsFloor) order.push_back(static_cast<int>(index));
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return predictions[a].log_odds > predictions[b].log_odds; });
  Evidence evidence;
  for (const int index : order) {
    const auto& [category, log_odds, box] = predictions[index];
    if (taken[category]++ >= kRegionsPerCategory || evidence.predictions.size() == kMostEvidence) continue;
    evidence.predictions.push_back(index);
    evidence.boxes.insert(evidence.boxes.end(), {box.x1, box.y1, box.x2, box.y2});
    const auto row = evidence.unary.insert(evidence.unary.end(), categories + 1, kImpossible);
    row[category] = log_odds;
    row[categories] = 0;
  }
  return evidence;
}

std::vector<float> shifts(const Rescoring& rescoring, const std::vector<Prediction>& predictions) {
  const Evidence evidence = choose_evidence(predictions, rescoring.count);
  const int starts[] = {0, static_cast<int>(evidence.predictions.size())};
  std::vector<float> scores(evidence.unary.size());
  infer(field_of(rescoring), {1, starts, evidence.boxes.data(), evidence.unary.data()}, scores.data());

  std::vector<float> result(predictions.size(), NAN), of_weakest(rescoring.count);
  const float* row = scores.data();
  for (const int index : evidence.predictions) {
    const Prediction& region = predictions[index];
    result[index] = row[region.category] - row[rescoring.count] - region.log_odds;
    of_weakest[region.category] = std::min(result[index], 0.f);
    row += rescoring.count + 1;
  }
  for (std::size_t index = 0; index < result.size(); ++index) {
    if (std::isnan(result[index])) result[index] = of_weakest[predictions[index].category];
  }
  return result;
}

}  // namespace partloop::context
