#include "detect/kernels.hpp"

#include "base/geometry.hpp"
#include "core.hpp"
#include "features/grid.hpp"
#include "features/pyramid.hpp"
#include "train/solver.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;

Cells to_cells(const Floats& array) {
  const Grid grid = to_grid(array, 1, 1);
  return packed_cells(grid.values, grid.rows, grid.cols, grid.channels);
}

Floats to_array(const Cells& cells, py::handle owner = {}) {
  return Floats({cells.rows, cells.cols, cells.channels}, cells.data, owner);
}

Image checked_image(const py::array& pixels) {
  const Image image = to_image(pixels);
  validate(image);
  return image;
}

void require(bool condition, const char* message) {
  if (!condition) throw Error(message);
}

Floats hog_of(const py::array& pixels, int cell_size) {
  require(cell_size == 4 || cell_size == 8, "cell_size must be 4 or 8");
  const Image image = checked_image(pixels);
  return to_array(without_gil([&] {
                    return hog(resize(image, whole(image.width, image.height), image.width, image.height),
                               cell_size);
                  }).cells);
}

py::list pyramid_of(const py::array& pixels, int interval, int threads) {
  require(interval >= 1 && interval <= 64, "interval must be from 1 to 64");
  const Image image = checked_image(pixels);
  auto* pyramid =
      without_gil([&] { return new Pyramid(image, {image.width, image.height, interval, 0}, threads); });
  const py::capsule owner(pyramid, [](void* object) { delete static_cast<Pyramid*>(object); });
  py::list levels;
  for (int level = 0; level < pyramid->end(); ++level) levels.append(to_array((*pyramid)[level], owner));
  return levels;
}

py::list correlate(const Floats& features, const std::vector<Floats>& filters, bool direct) {
  std::vector<Cells> views;
  for (const Floats& filter : filters) views.push_back(to_cells(filter));
  const Cells cells = to_cells(features);
  py::list responses;
  for (const ScoreMap& map : without_gil([&] { return correlate_inside(cells, views, direct); })) {
    responses.append(py::array_t<float>({map.plane.rows, map.plane.cols},
                                        {4 * map.plane.stride, std::ptrdiff_t{4}}, map.plane.data));
  }
  return responses;
}

py::tuple transform(const Floats& responses, std::array<float, 4> deformation, int reach,
                    bool recover_moves) {
  require_axes(responses, 2, "responses");
  const int rows = static_cast<int>(responses.shape(0)), cols = static_cast<int>(responses.shape(1));
  const Plane plane{const_cast<float*>(responses.data()), rows, cols, cols};
  const auto moves =
      without_gil([&] { return distance_transform(plane, deformation, reach, recover_moves); });
  Floats scores({rows, cols});
  py::array_t<int> across({rows, cols}), down({rows, cols});
  float* score = scores.mutable_data();
  int *x = across.mutable_data(), *y = down.mutable_data();
  for (const Move& move : moves) *score++ = move.score, *x++ = move.x, *y++ = move.y;
  return py::make_tuple(scores, across, down);
}

Floats pool_of(const Floats& grid, std::array<float, 4> area, int rows, int cols) {
  const Cells cells = checked_cells(to_grid(grid, 1, 1));
  const Box box{area[0], area[1], area[2], area[3]};
  require(cells.channels % kChannelMultiple == 0, "the channels must be a multiple of 8");
  require(std::min(rows, cols) >= 1 && std::max(rows, cols) <= 64, "rows and cols must be from 1 to 64");
  require(has_area(box) && std::max({-box.x1, -box.y1, box.x2, box.y2}) < 1e6,
          "the area is empty or too large");
  return to_array(pool(cells, box, rows, cols).cells);
}

std::vector<float> solve_svm(const Floats& heads, const Floats& tails, const std::vector<float>& labels,
                             const std::vector<float>& costs, const std::vector<float>& centre,
                             const std::vector<float>& lower, double tolerance) {
  require_axes(heads, 2, "heads");
  require_axes(tails, 2, "tails");
  const std::size_t count = heads.shape(0), length = heads.shape(1), tail = tails.shape(1);
  require(length % kChannelMultiple == 0, "a head's length must be a multiple of 8");
  require(static_cast<std::size_t>(tails.shape(0)) == count && labels.size() == count &&
              costs.size() == count && centre.size() == tail && lower.size() == tail,
          "the arguments' lengths do not agree");
  std::vector<Example> examples;
  for (std::size_t i = 0; i < count; ++i) {
    const float *head = heads.data() + i * length, *rest = tails.data() + i * tail;
    examples.emplace_back(std::vector<float>(head, head + length), std::vector<float>(rest, rest + tail),
                          labels[i], std::max(costs[i], 0.f));
  }
  std::vector<Term> terms;
  for (const Example& example : examples) terms.push_back({&example});
  return without_gil([&] { return solve(terms, length, {centre, lower}, tolerance, 0); });
}

}  // namespace

void bind_kernels(py::module_& module) {
  module.attr("HOG_MIRROR") = std::vector<int>(std::begin(kHogMirror), std::end(kHogMirror));
  module.def("hog", hog_of, "pixels"_a, "cell_size"_a);
  module.def("pyramid", pyramid_of, "pixels"_a, "interval"_a = 10, "threads"_a = 1);
  module.def("correlate", correlate, "features"_a, "filters"_a, "direct"_a = false);
  module.def("distance_transform", transform, "responses"_a, "deformation"_a, "reach"_a = 4,
             "recover_moves"_a = true);
  module.def("pool", pool_of, "grid"_a, "area"_a, "rows"_a, "cols"_a);
  module.def("solve_svm", solve_svm, "heads"_a, "tails"_a, "labels"_a, "costs"_a, "centre"_a, "lower"_a,
             "tolerance"_a = 1e-5);
}

}  // namespace partloop::bindings
