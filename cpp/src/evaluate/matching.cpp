#include "evaluate/matching.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/geometry.hpp"
#include "partloop/runtime.hpp"

namespace partloop {
namespace {

// Divided in double precision, so that whole-numbered boxes with an IoU of exactly 0.6 reach 0.6.
double overlap(const Box& found, const TrueBox& truth) {
  const double shared = intersection(found, truth.box), own = found.area();
  if (!(shared > 0)) return 0;
  return shared / (truth.kind == TruthKind::kIgnoredRegion ? own : own + truth.box.area() - shared);
}

}  // namespace

int Matcher::Axis::cell(double position) const {
  const double index = (position - origin) / step;
  return index > 0 ? static_cast<int>(std::min(index, cells - 1.0)) : 0;
}

// Cells are about as long as the mean box, and there are no more of them than boxes.
Matcher::Axis Matcher::divide(float Box::* low, float Box::* high) const {
  double first = INFINITY, last = -INFINITY, total = 0;
  for (const TrueBox& item : truth_) {
    first = std::min<double>(first, item.box.*low);
    last = std::max<double>(last, item.box.*high);
    total += item.box.*high - item.box.*low;
  }
  const double count = truth_.size(), wanted = (last - first) * count / total;
  if (!(wanted >= 2)) return {};
  const int cells = static_cast<int>(std::min(wanted, std::sqrt(count)));
  return {first, (last - first) / cells, cells};
}

Matcher::Matcher(std::vector<TrueBox> truth)
    : truth_(std::move(truth)),
      across_(divide(&Box::x1, &Box::x2)),
      down_(divide(&Box::y1, &Box::y2)),
      cells_(across_.cells * down_.cells) {
  for (int index = 0; index < static_cast<int>(truth_.size()); ++index) {
    const Box& box = truth_[index].box;
    for (int y = down_.cell(box.y1); y <= down_.cell(box.y2); ++y) {
      for (int x = across_.cell(box.x1); x <= across_.cell(box.x2); ++x)
        cells_[y * across_.cells + x].push_back(index);
    }
  }
}

std::vector<int> Matcher::match(const std::vector<Box>& found, double min_iou) const {
  if (!(min_iou >= 0.5)) throw Error("boxes are matched at an IoU of 0.5 or more");
  std::vector<int> matches;
  std::vector<bool> taken(truth_.size());
  for (const Box& box : found) {
    // A true box that covers half of a detection covers its centre.
    const int x = across_.cell(0.5 * box.x1 + 0.5 * box.x2), y = down_.cell(0.5 * box.y1 + 0.5 * box.y2);
    std::tuple<bool, double, int> best{false, 0, kUnmatched};
    for (int index : cells_[y * across_.cells + x]) {
      const double shared = taken[index] ? 0 : overlap(box, truth_[index]);
      if (shared >= min_iou) best = std::max(best, {truth_[index].kind == TruthKind::kObject, shared, index});
    }
    const int index = matches.emplace_back(std::get<int>(best));
    if (index != kUnmatched) taken[index] = truth_[index].kind != TruthKind::kIgnoredRegion;
  }
  return matches;
}

void sort_by_score(std::vector<ScoredBox>& boxes) {
  std::stable_sort(boxes.begin(), boxes.end(),
                   [](const ScoredBox& a, const ScoredBox& b) { return a.score > b.score; });
}

std::array<double, 101> interpolated_precisions(const std::vector<ScoredBox>& ranked, double objects) {
  std::array<double, 101> precisions{};
  double right = 0, all = 0;
  int level = 0;
  for (const ScoredBox& box : ranked) {
    all += box.weight;
    if (!box.right) continue;
    right += box.weight;
    while (level < 100 && right / objects >= (level + 1) * 0.01) ++level;
    precisions[level] = std::max(precisions[level], right / all);
  }
  for (; level > 0; --level) precisions[level - 1] = std::max(precisions[level - 1], precisions[level]);
  return precisions;
}

double average_precision(const std::vector<ScoredBox>& ranked, double objects) {
  const auto precisions = interpolated_precisions(ranked, objects);
  return std::accumulate(precisions.begin(), precisions.end(), 0.0) / precisions.size();
}

}  // namespace partloop
