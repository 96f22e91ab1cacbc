// The parts of the module partloop._core, and the conversions that they share.
#pragma once

#include "common.hpp"
#include "partloop/detector.hpp"

namespace partloop::bindings {

void bind_model(py::module_& module);
void bind_training(py::module_& module);
void bind_evaluation(py::module_& module);
void bind_kernels(py::module_& module);

/// A view of (height, width, 3 or 4) or (height, width) bytes whose pixels are packed within each row.
Image to_image(const py::array& pixels, bool bgr = false);
Grid to_grid(const Floats& values, int width, int height);
/// Views of a backbone's maps, which `arrays` must outlive.
std::vector<Grid> to_maps(const std::vector<Floats>& arrays, int width = 1, int height = 1);
/// From "hog", "deep" or "fast".
Features to_features(const std::string& name);

/// (categories, boxes, scores, probabilities, a list of each detection's part boxes).
py::tuple to_arrays(const std::vector<Detection>& detections);

}  // namespace partloop::bindings
