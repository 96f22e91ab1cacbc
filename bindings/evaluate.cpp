#include "core.hpp"
#include "evaluate/matching.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;
using Integers = py::array_t<std::int32_t, py::array::c_style | py::array::forcecast>;
using Flags = py::array_t<bool, py::array::c_style | py::array::forcecast>;

void require_boxes(const Floats& boxes, const Integers& groups) {
  require_axes(boxes, 2, "an array of boxes");
  if (boxes.shape(1) != 4 || boxes.shape(0) != groups.size() ||
      !std::is_sorted(groups.data(), groups.data() + groups.size())) {
    throw Error("boxes must have four columns, and be sorted by group");
  }
}

Box box_at(const Floats& boxes, py::ssize_t row) {
  const float* edges = boxes.data() + 4 * row;
  return {edges[0], edges[1], edges[2], edges[3]};
}

// Boxes are matched within each group, such as a photo. Returns rows of `truth`, for each IoU and detection.
Integers match_boxes(const Floats& found, const Integers& found_groups, const Floats& truth,
                     const Integers& true_groups, const Integers& kinds, const std::vector<double>& ious) {
  require_boxes(found, found_groups);
  require_boxes(truth, true_groups);
  if (kinds.size() != true_groups.size()) throw Error("each true box needs a kind");
  const py::ssize_t count = found_groups.size();
  Integers matches({static_cast<py::ssize_t>(ious.size()), count});
  const std::int32_t* groups = true_groups.data();
  for (py::ssize_t begin = 0, end = 0; begin < count; begin = end) {
    const std::int32_t group = found_groups.data()[begin];
    std::vector<Box> boxes;
    while (end < count && found_groups.data()[end] == group) boxes.push_back(box_at(found, end++));
    const auto [first, last] = std::equal_range(groups, groups + true_groups.size(), group);
    std::vector<TrueBox> own;
    for (py::ssize_t row = first - groups; row < last - groups; ++row)
      own.push_back({box_at(truth, row), static_cast<TruthKind>(kinds.data()[row])});
    const Matcher matcher(std::move(own));
    for (std::size_t level = 0; level < ious.size(); ++level) {
      std::int32_t* out = matches.mutable_data() + level * count + begin;
      for (int index : matcher.match(boxes, ious[level]))
        *out++ = index == Matcher::kUnmatched ? index : static_cast<int>(first - groups) + index;
    }
  }
  return matches;
}

}  // namespace

void bind_evaluation(py::module_& module) {
  module.attr("COCO_IOUS") = kCocoIous;
  module.def("match_boxes", match_boxes, "found"_a, "found_groups"_a, "truth"_a, "true_groups"_a, "kinds"_a,
             "ious"_a);
  module.def(
      "interpolated_precisions",
      [](const Flags& right, double objects) {
        std::vector<ScoredBox> ranked(right.size());
        for (py::ssize_t i = 0; i < right.size(); ++i) ranked[i].right = right.data()[i];
        return interpolated_precisions(ranked, objects);
      },
      "right"_a, "objects"_a);
}

}  // namespace partloop::bindings
