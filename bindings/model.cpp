#include "core.hpp"
#include "detect/edge_head.hpp"
#include "rescoring.hpp"

namespace partloop::bindings {
namespace {

using namespace pybind11::literals;

Filter to_filter(const Floats& array) {
  require_axes(array, 3, "a filter");
  return {static_cast<int>(array.shape(0)),
          static_cast<int>(array.shape(1)),
          static_cast<int>(array.shape(2)),
          {array.data(), array.data() + array.size()}};
}

Floats to_array(const Filter& filter) {
  return Floats({filter.rows, filter.cols, filter.channels}, filter.weights.data());
}

constexpr std::array<std::string_view, 3> kFeatureNames{"hog", "deep", "fast"};

void bind_neck(py::module_& module) {
  py::class_<Reduction>(module, "Reduction")
      .def_property_readonly("projection", [](const Reduction& self) { return to_array(self.projection); })
      .def_readonly("search_channels", &Reduction::search_channels)
      .def_readonly("search_gain", &Reduction::search_gain)
      .def_readonly("edge_channels", &Reduction::edge_channels);

  py::classh<Neck>(module, "Neck")
      .def_readonly("patches", &Neck::patches)
      .def_readonly("min_photo_pixels", &Neck::min_photo_pixels)
      .def_readonly("max_photo_pixels", &Neck::max_photo_pixels)
      .def_readonly("reductions", &Neck::reductions)
      .def_property_readonly("edge_heads",
                             [](const Neck& self) {
                               std::vector<std::vector<Floats>> heads;
                               for (const int head : heads_in_turn(self)) {
                                 heads.emplace_back();
                                 for (const Filter& layer : self.heads[head].layers)
                                   heads.back().push_back(to_array(layer));
                               }
                               return heads;
                             })
      .def(py::pickle([](const Neck& self) { return py::bytes(serialize(self)); },
                      [](const py::bytes& bytes) { return deserialize_neck(std::string_view(bytes)); }));

  py::class_<View>(module, "View")
      .def_readonly("x", &View::x)
      .def_readonly("y", &View::y)
      .def_readonly("width", &View::width)
      .def_readonly("height", &View::height)
      .def_readonly("patches", &View::patches);
}

void bind_structure(py::module_& module) {
  py::class_<Part>(module, "Part")
      .def(py::init([](const Floats& filter, int anchor_x, int anchor_y, std::array<float, 4> deformation) {
             return Part{to_filter(filter), anchor_x, anchor_y, deformation};
           }),
           "filter"_a, "anchor_x"_a, "anchor_y"_a, "deformation"_a)
      .def_property_readonly("filter", [](const Part& part) { return to_array(part.filter); })
      .def_readonly("anchor_x", &Part::anchor_x)
      .def_readonly("anchor_y", &Part::anchor_y)
      .def_readonly("deformation", &Part::deformation);

  py::class_<Component>(module, "Component")
      .def(py::init([](const Floats& root, std::vector<Part> parts, float bias, Prior prior,
                       std::vector<float> regression) {
             return Component{to_filter(root), std::move(parts), bias, prior, std::move(regression)};
           }),
           "root"_a, "parts"_a, "bias"_a = 0, "prior"_a = Prior{}, "regression"_a = std::vector<float>{})
      .def_property_readonly("root", [](const Component& component) { return to_array(component.root); })
      .def_readonly("parts", &Component::parts)
      .def_readonly("bias", &Component::bias)
      .def_readonly("prior", &Component::prior)
      .def_readonly("regression", &Component::regression);

  py::class_<Validation>(module, "Validation")
      .def_readonly("photos", &Validation::photos)
      .def_readonly("boxes", &Validation::boxes)
      .def_readonly("ap", &Validation::ap)
      .def_readonly("ap50", &Validation::ap50)
      .def_readonly("ap75", &Validation::ap75)
      .def_property_readonly("curve", [](const Validation& self) {
        std::vector<std::tuple<float, float, float, float>> rows;
        for (const Validation::Point& point : self.curve)
          rows.emplace_back(point.score, point.precision, point.recall, point.expected_precision);
        return rows;
      });

  py::class_<Category>(module, "Category")
      .def(py::init([](std::string name, std::vector<Component> components, float threshold, int interval,
                       int pad_x, int pad_y, float smallest) {
             Category category;
             category.name = std::move(name);
             category.components = std::move(components);
             category.threshold = threshold;
             category.pyramid = {interval, pad_x, pad_y, 0, 0};
             category.smallest = smallest;
             return category;
           }),
           "name"_a, "components"_a, "threshold"_a = 0, "interval"_a = 10, "pad_x"_a = 4, "pad_y"_a = 4,
           "smallest"_a = 0)
      .def_readonly("name", &Category::name)
      .def_readonly("components", &Category::components)
      .def_readonly("threshold", &Category::threshold)
      .def_readonly("slope", &Category::slope)
      .def_readonly("offset", &Category::offset)
      .def("probability", probability, "score"_a)
      .def("score_at", score_at, "probability"_a)
      .def_readonly("validation", &Category::validation)
      .def_readonly("reach", &Category::reach)
      .def_readonly("smallest", &Category::smallest)
      .def_readonly("min_box_pixels", &Category::min_box_pixels)
      .def_readonly("max_box_pixels", &Category::max_box_pixels)
      .def_readonly("max_iou", &Category::max_iou)
      .def_readonly("max_cover", &Category::max_cover)
      .def_property_readonly("interval", [](const Category& category) { return category.pyramid.interval; })
      .def_property_readonly("pad_x", [](const Category& category) { return category.pyramid.pad_x; })
      .def_property_readonly("pad_y", [](const Category& category) { return category.pyramid.pad_y; })
      .def_property_readonly("neck", [](const Category& category) { return category.grid.neck; })
      .def_property_readonly("patches", [](const Category& category) { return category.grid.patches; });
}

}  // namespace

Features to_features(const std::string& name) {
  const auto found = std::find(kFeatureNames.begin(), kFeatureNames.end(), name);
  if (found == kFeatureNames.end()) throw Error("features must be fast, deep or hog");
  return static_cast<Features>(found - kFeatureNames.begin());
}

std::vector<Grid> to_maps(const std::vector<Floats>& arrays, int width, int height) {
  std::vector<Grid> maps;
  for (const Floats& array : arrays) maps.push_back(to_grid(array, width, height));
  return maps;
}

void bind_model(py::module_& module) {
  bind_neck(module);
  bind_structure(module);
  py::class_<DetectOptions>(module, "DetectOptions")
      .def(py::init<std::optional<float>, int, bool, int, int, std::vector<float>, float>(),
           "threshold"_a = py::none(), "top"_a = 0, "exact"_a = false, "interval"_a = 0, "threads"_a = 1,
           "thresholds"_a = std::vector<float>{}, "min_size"_a = 0);

  py::class_<Detector>(module, "Detector")
      .def(py::init([](std::vector<Category> categories, const std::string& features, std::string backbone,
                       std::string identity) {
             return Detector(Model{to_features(features), std::move(backbone), std::move(identity),
                                   std::move(categories)});
           }),
           "categories"_a, "features"_a = "hog", "backbone"_a = "", "backbone_identity"_a = "")
      .def_static(
          "load", [](const std::string& path) { return Detector(load(path)); }, "path"_a)
      .def_static(
          "from_bytes", [](const py::bytes& bytes) { return Detector(deserialize(std::string_view(bytes))); },
          "content"_a)
      .def_static(
          "combine",
          [](const std::vector<Detector>& detectors) {
            std::vector<Model> models;
            for (const Detector& detector : detectors) models.push_back(detector.model());
            return Detector(combine(models));
          },
          "detectors"_a)
      .def(
          "with_rescoring",
          [](const Detector& self, const std::array<Floats, 4>& weights) {
            Model model = self.model();
            model.rescorings = {to_rescoring(weights)};
            return Detector(std::move(model));
          },
          "weights"_a)
      .def(
          "with_thresholds",
          [](const Detector& self, const std::vector<float>& thresholds) {
            Model model = self.model();
            for (std::size_t i = 0; i < model.categories.size(); ++i)
              model.categories[i].threshold = thresholds.at(i);
            return Detector(std::move(model));
          },
          "thresholds"_a)
      .def(
          "with_class_names",
          [](const Detector& self, std::vector<std::string> names) {
            Model model = self.model();
            model.class_names = std::move(names);
            return Detector(std::move(model));
          },
          "names"_a)
      .def_property_readonly("class_names", [](const Detector& self) { return self.model().class_names; })
      .def_property_readonly("rescored",
                             [](const Detector& self) { return !self.model().rescorings.empty(); })
      .def("to_bytes", [](const Detector& self) { return py::bytes(serialize(self.model())); })
      .def_property_readonly("categories",
                             [](const Detector& self) -> const auto& { return self.model().categories; })
      .def_property_readonly(
          "features",
          [](const Detector& self) { return kFeatureNames[static_cast<int>(self.model().features)]; })
      .def_property_readonly("backbone", [](const Detector& self) { return self.model().backbone; })
      .def_property_readonly("backbone_identity",
                             [](const Detector& self) { return self.model().backbone_identity; })
      .def_property_readonly("resolutions", &Detector::resolutions)
      .def(
          "detect_pixels",
          [](const Detector& self, const py::array& pixels, const DetectOptions& options, bool bgr) {
            const Image image = to_image(pixels, bgr);
            return to_arrays(without_gil([&] { return self.detect(image, options); }));
          },
          "pixels"_a, "options"_a, "bgr"_a = false)
      .def("views", &Detector::views, "width"_a, "height"_a, "options"_a)
      .def(
          "detect_views",
          [](const Detector& self, int width, int height, const py::function& run,
             const DetectOptions& options) {
            std::vector<Floats> arrays;
            const RunBackbone backbone = [&](const View& view) {
              const py::gil_scoped_acquire held;
              arrays.clear();
              arrays = run(View(view)).cast<std::vector<Floats>>();
              return to_maps(arrays);
            };
            return to_arrays(without_gil([&] { return self.detect(width, height, backbone, options); }));
          },
          "width"_a, "height"_a, "backbone"_a, "options"_a);
}

}  // namespace partloop::bindings
