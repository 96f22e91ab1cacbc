#include "core.hpp"
#include "partloop/trainer.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;

LoadedPhoto call_loader(const py::function& load, int photo, int min_side) {
  const py::gil_scoped_acquire held;
  py::array array = load(photo, min_side);
  LoadedPhoto loaded;
  if (array.dtype().kind() == 'f') {
    const Floats values(array);
    loaded.grid = to_grid(values, 1, 1);
    array = values;
  } else {
    loaded.image = to_image(array);
  }
  loaded.owner = std::shared_ptr<void>(array.release().ptr(), [](void* object) {
    const py::gil_scoped_acquire held_again;
    Py_DECREF(static_cast<PyObject*>(object));
  });
  return loaded;
}

}  // namespace

void bind_training(py::module_& module) {
  py::register_local_exception<TooFewBoxes>(module, "TooFewBoxes", PyExc_ValueError);

  py::class_<TrainingPhoto>(module, "TrainingPhoto")
      .def(py::init([](std::uint64_t key, int width, int height,
                       const std::vector<std::tuple<std::array<float, 4>, float, bool>>& boxes,
                       float background, std::uint64_t group) {
             TrainingPhoto photo{key, width, height, {}, background, group};
             for (const auto& [box, weight, ignore] : boxes)
               photo.boxes.push_back({{box[0], box[1], box[2], box[3]}, weight, ignore});
             return photo;
           }),
           "key"_a, "width"_a, "height"_a, "boxes"_a, "background"_a, "group"_a = 0);

  py::class_<TrainResult>(module, "TrainResult")
      .def_readonly("category", &TrainResult::category)
      .def_readonly("left_out", &TrainResult::left_out)
      .def_readonly("validated", &TrainResult::validated)
      .def(
          "held_out",
          [](const TrainResult& self, std::size_t photo) { return to_arrays(self.held_out.at(photo)); },
          "photo"_a);

  py::class_<Trainer>(module, "Trainer")
      .def(py::init([](bool deep, std::size_t memory_bytes) {
             return Trainer(deep ? Features::kDeep : Features::kHog, memory_bytes);
           }),
           "deep"_a, "memory_bytes"_a)
      .def(
          "train",
          [](Trainer& self, const std::string& name, const std::vector<TrainingPhoto>& photos,
             const py::function& load, int patches, const Category* warm_start, std::uint64_t seed,
             int threads, const py::function& progress) {
            const TrainOptions options{patches, warm_start, seed, threads, [&](double share) {
                                         const py::gil_scoped_acquire held;
                                         progress(share);
                                       }};
            const PhotoLoader loader = [&](int photo, int min_side) {
              return call_loader(load, photo, min_side);
            };
            return without_gil([&] { return self.train(name, photos, loader, options); });
          },
          "name"_a, "photos"_a, "load"_a, "patches"_a, "warm_start"_a, "seed"_a, "threads"_a, "progress"_a);
}

}  // namespace partloop::bindings
