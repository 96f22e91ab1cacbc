// partloop._context: mean field on NumPy arrays.
#include "partloop/context.hpp"

#include <optional>

#include "common.hpp"
#include "rescoring.hpp"

namespace partloop::bindings {
namespace {

using Starts = py::array_t<int, py::array::c_style | py::array::forcecast>;

void require_size(const py::array& array, std::size_t size, const std::string& name) {
  if (static_cast<std::size_t>(array.size()) != size) {
    throw Error(name + " must hold " + std::to_string(size) + " values, not " + std::to_string(array.size()));
  }
}

Floats shaped_like(const Floats& array) {
  return Floats(std::vector<py::ssize_t>(array.shape(), array.shape() + array.ndim()));
}

/// Keeps the arrays that the field and the regions point into.
class Problem {
 public:
  Problem(bool factored, std::array<Floats, 4> weights, int iterations, Starts starts, Floats boxes,
          Floats unary, std::optional<Floats> noise, float temperature)
      : weights_(std::move(weights)), starts_(starts), boxes_(boxes), unary_(unary), noise_(noise) {
    require_axes(weights_[0], 2, "own");
    require_axes(unary, 2, "unary");
    if (noise) require_axes(*noise, 4, "noise");
    field_ = {factored ? context::Form::kFactored : context::Form::kNetwork,
              static_cast<int>(unary.shape(1)),
              static_cast<int>(weights_[0].shape(1)),
              iterations,
              {weights_[0].data(), weights_[1].data(), weights_[2].data(), weights_[3].data()},
              noise ? static_cast<int>(noise->shape(2)) : 0,
              temperature};
    const auto counts = context::weight_counts(field_);
    for (int part = 0; part < 4; ++part)
      require_size(weights_[part], counts[part], "weights " + std::to_string(part));
    require_size(boxes, 4 * unary.shape(0), "boxes");
    if (noise) require_size(*noise, unary.size() * iterations * field_.samples, "noise");
    const int photos = static_cast<int>(starts.size()) - 1;
    if (photos < 0 || starts.data()[0] != 0 || starts.data()[photos] != unary.shape(0)) {
      throw Error("starts must run from 0 to the number of regions");
    }
    regions_ = {photos, starts.data(), boxes.data(), unary.data(), noise ? noise->data() : nullptr};
  }

  Floats infer(int threads) const {
    Floats scores = shaped_like(unary_);
    without_gil([&, out = scores.mutable_data()] { context::infer(field_, regions_, out, threads); });
    return scores;
  }

  py::tuple loss_and_gradient(const Floats& targets, int threads) const {
    require_size(targets, unary_.size(), "targets");
    Floats unary = shaped_like(unary_);
    std::vector<Floats> parts;
    for (const Floats& part : weights_) parts.push_back(shaped_like(part));
    const context::Weights<float> gradient{parts[0].mutable_data(), parts[1].mutable_data(),
                                           parts[2].mutable_data(), parts[3].mutable_data()};
    const double loss = without_gil([&, out = unary.mutable_data()] {
      return context::loss_and_gradient(field_, regions_, targets.data(), out, gradient, threads);
    });
    return py::make_tuple(loss, unary, parts);
  }

 private:
  std::array<Floats, 4> weights_;
  Starts starts_;
  Floats boxes_, unary_;
  std::optional<Floats> noise_;
  context::Field field_;
  context::Regions regions_;
};

std::vector<context::Prediction> to_sightings(const std::vector<int>& categories, const Floats& log_odds,
                                              const Floats& boxes) {
  require_size(log_odds, categories.size(), "log_odds");
  require_size(boxes, 4 * categories.size(), "boxes");
  std::vector<context::Prediction> predictions;
  for (std::size_t i = 0; i < categories.size(); ++i) {
    const float* box = boxes.data() + 4 * i;
    predictions.push_back({categories[i], log_odds.data()[i], {box[0], box[1], box[2], box[3]}});
  }
  return predictions;
}

void bind_rescoring(py::module_& module) {
  using namespace py::literals;
  module.attr("RESCORING_ITERATIONS") = context::kRescoringIterations;
  module.attr("REGIONS_PER_CATEGORY") = context::kRegionsPerCategory;
  module.def(
      "choose_evidence",
      [](const std::vector<int>& categories, const Floats& log_odds, const Floats& boxes, int count) {
        const auto evidence = context::choose_evidence(to_sightings(categories, log_odds, boxes), count);
        const py::ssize_t shape[] = {static_cast<py::ssize_t>(evidence.predictions.size()), count + 1};
        return py::make_tuple(evidence.predictions, Floats(shape, evidence.unary.data()));
      },
      "categories"_a, "log_odds"_a, "boxes"_a, "count"_a);
  module.def(
      "shifts",
      [](const std::array<Floats, 4>& weights, const std::vector<int>& categories, const Floats& log_odds,
         const Floats& boxes) {
        const auto shifts = context::shifts(to_rescoring(weights), to_sightings(categories, log_odds, boxes));
        return Floats(static_cast<py::ssize_t>(shifts.size()), shifts.data());
      },
      "weights"_a, "categories"_a, "log_odds"_a, "boxes"_a);
}

}  // namespace

PYBIND11_MODULE(_context, module) {
  using namespace py::literals;
  translate_errors();
  bind_rescoring(module);
  module.attr("MAX_REGIONS") = context::kMaxRegions;
  module.attr("GEOMETRY") = context::kGeometry;
  module.attr("PAPER_GEOMETRY") = context::kPaperGeometry;
  module.attr("HIDDEN") = context::kHidden;
  module.attr("GATES") = context::kGates;
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set, "name"_a);
  py::class_<Problem>(module, "Problem")
      .def(py::init<bool, std::array<Floats, 4>, int, Starts, Floats, Floats, std::optional<Floats>, float>(),
           "factored"_a, "weights"_a, "iterations"_a, "starts"_a, "boxes"_a, "unary"_a,
           "noise"_a = py::none(), "temperature"_a = 1.f)
      .def("infer", &Problem::infer, "threads"_a = 1)
      .def("loss_and_gradient", &Problem::loss_and_gradient, "targets"_a, "threads"_a = 1);
}

}  // namespace partloop::bindings
