#include "core.hpp"
#include "partloop/trainer.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;

LoadedPhoto call_loader(const py::function& load, int photo, int min_side) {
  const py::gil_scoped_acquire held;
  py::object kept = load(photo, min_side);
  LoadedPhoto loaded;
  if (py::isinstance<py::array>(kept)) {
    loaded.image = to_image(kept);
  } else {
    const auto arrays = kept.cast<std::vector<Floats>>();
    const auto maps = to_maps(arrays);
    loaded.grid = maps.at(0);
    loaded.more_maps.assign(maps.begin() + 1, maps.end());
    kept = py::cast(arrays);
  }
  loaded.owner = std::shared_ptr<void>(kept.release().ptr(), [](void* object) {
    const py::gil_scoped_acquire held_again;
    Py_DECREF(static_cast<PyObject*>(object));
  });
  return loaded;
}

// The arguments that all of a trainer's steps share. The Python functions stay alive through the call.
struct Step {
  Step(const py::function& load, const py::function& progress, int patches, std::shared_ptr<const Neck> neck,
       std::uint64_t seed, int threads)
      : loader([&load](int photo, int min_side) { return call_loader(load, photo, min_side); }),
        options{patches, std::move(neck), nullptr, seed, threads, [&progress](double share) {
                  const py::gil_scoped_acquire held;
                  progress(share);
                }} {}

  PhotoLoader loader;
  TrainOptions options;
};

}  // namespace

void bind_training(py::module_& module) {
  py::register_local_exception<TooFewBoxes>(module, "TooFewBoxes", PyExc_ValueError);

  py::class_<TrainingPhoto>(module, "TrainingPhoto")
      .def(py::init([](std::uint64_t key, int width, int height,
                       const std::vector<std::tuple<std::array<float, 4>, float, bool>>& boxes,
                       float background, std::uint64_t group, std::uint64_t original, bool taught,
                       int patches) {
             TrainingPhoto photo{key, width, height, {}, background, group, original, taught, patches};
             for (const auto& [box, weight, ignore] : boxes)
               photo.boxes.push_back({{box[0], box[1], box[2], box[3]}, weight, ignore});
             return photo;
           }),
           "key"_a, "width"_a, "height"_a, "boxes"_a, "background"_a, "group"_a = 0, "original"_a = 0,
           "taught"_a = false, "patches"_a = 0);

  py::class_<TrainResult>(module, "TrainResult")
      .def_readonly("category", &TrainResult::category)
      .def_readonly("left_out", &TrainResult::left_out)
      .def_readonly("validated", &TrainResult::validated)
      .def(
          "held_out",
          [](const TrainResult& self, std::size_t photo) { return to_arrays(self.held_out.at(photo)); },
          "photo"_a);

  using Photos = const std::vector<TrainingPhoto>&;
  using Function = const py::function&;
  using SharedNeck = std::shared_ptr<const Neck>;
  py::class_<Trainer>(module, "Trainer")
      .def(py::init([](const std::string& features, std::size_t memory_bytes) {
             return Trainer(to_features(features), memory_bytes);
           }),
           "features"_a, "memory_bytes"_a)
      .def(
          "compute_features",
          [](Trainer& self, Photos photos, Function load, Function progress, int patches, SharedNeck neck,
             std::uint64_t seed, int threads, int categories) {
            const Step step(load, progress, patches, std::move(neck), seed, threads);
            return without_gil(
                [&] { return self.compute_features(photos, step.loader, step.options, categories); });
          },
          "photos"_a, "load"_a, "progress"_a, "patches"_a, "neck"_a, "seed"_a, "threads"_a, "categories"_a)
      .def(
          "fit_edges",
          [](Trainer& self, Photos photos, Function load, Function progress, int patches, SharedNeck neck,
             std::uint64_t seed, int threads) {
            const Step step(load, progress, patches, std::move(neck), seed, threads);
            return without_gil([&] { return self.fit_edges(photos, step.loader, step.options); });
          },
          "photos"_a, "load"_a, "progress"_a, "patches"_a, "neck"_a, "seed"_a, "threads"_a)
      .def(
          "train",
          [](Trainer& self, Photos photos, Function load, Function progress, int patches, SharedNeck neck,
             std::uint64_t seed, int threads, const std::string& name, const Category* warm_start) {
            Step step(load, progress, patches, std::move(neck), seed, threads);
            step.options.warm_start = warm_start;
            return without_gil([&] { return self.train(name, photos, step.loader, step.options); });
          },
          "photos"_a, "load"_a, "progress"_a, "patches"_a, "neck"_a, "seed"_a, "threads"_a, "name"_a,
          "warm_start"_a);
}

}  // namespace partloop::bindings
