#include "core.hpp"

#include "export.hpp"

namespace partloop::bindings {
namespace {

int to_side(py::ssize_t side) { return static_cast<int>(std::min<py::ssize_t>(side, 1 << 28)); }

Floats box_array(const std::vector<Box>& boxes) {
  Floats array({static_cast<py::ssize_t>(boxes.size()), py::ssize_t{4}});
  float* out = array.mutable_data();
  for (const Box& box : boxes) out = std::copy_n(std::array{box.x1, box.y1, box.x2, box.y2}.begin(), 4, out);
  return array;
}

}  // namespace

Image to_image(const py::array& pixels, bool bgr) {
  const py::ssize_t channels = pixels.ndim() == 3 ? pixels.shape(2) : pixels.ndim() == 2;
  if (!py::isinstance<py::array_t<std::uint8_t>>(pixels) ||
      (channels != 1 && channels != 3 && channels != 4)) {
    throw Error("a photo must be a uint8 array of shape (height, width, 3)");
  }
  const bool packed =
      (channels == 1 || pixels.strides(2) == 1) && (pixels.shape(1) == 1 || pixels.strides(1) == channels);
  if (pixels.size() > 0 && (!packed || (pixels.shape(0) > 1 && pixels.strides(0) == 0))) {
    throw Error("a photo's rows must be contiguous");
  }
  const PixelFormat formats[2][2] = {{PixelFormat::kRgb, PixelFormat::kRgba},
                                     {PixelFormat::kBgr, PixelFormat::kBgra}};
  return {static_cast<const std::uint8_t*>(pixels.data()), to_side(pixels.shape(1)), to_side(pixels.shape(0)),
          pixels.shape(0) > 1 ? pixels.strides(0) : 0,
          channels == 1 ? PixelFormat::kGrey : formats[bgr][channels == 4]};
}

Grid to_grid(const Floats& values, int width, int height) {
  require_axes(values, 3, "a feature grid");
  return {values.data(), to_side(values.shape(0)), to_side(values.shape(1)), to_side(values.shape(2)), width,
          height};
}

py::tuple to_arrays(const std::vector<Detection>& detections) {
  std::vector<int> categories;
  std::vector<Box> boxes;
  std::vector<float> scores, probabilities;
  py::list parts;
  for (const Detection& detection : detections) {
    categories.push_back(detection.category);
    boxes.push_back(detection.box);
    scores.push_back(detection.score);
    probabilities.push_back(detection.probability);
    parts.append(box_array(detection.parts));
  }
  const auto count = static_cast<py::ssize_t>(detections.size());
  return py::make_tuple(categories, box_array(boxes), Floats(count, scores.data()),
                        Floats(count, probabilities.data()), parts);
}

}  // namespace partloop::bindings

PYBIND11_MODULE(_core, module) {
  using namespace partloop;
  bindings::translate_errors();
  module.def("instruction_sets", instruction_sets);
  module.def("instruction_set", instruction_set);
  module.def("use_instruction_set", use_instruction_set, py::arg("name"));
  bindings::bind_model(module);
  bindings::bind_training(module);
  bindings::bind_evaluation(module);
  bindings::bind_export(module);
  bindings::bind_kernels(module);
}
