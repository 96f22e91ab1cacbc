// Detects with a fast or deep model: ONNX Runtime runs the exported backbone, and the library searches its
// features.
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <iostream>
#include <partloop/detector.hpp>

#include "photo_io.hpp"

namespace {

/// Runs the backbone on views of photos.
class Backbone {
 public:
  Backbone(Ort::Session session, partloop::Features features) : session_(std::move(session)) {
    for (const std::string& name : session_.GetOutputNames()) {
      if (features == partloop::Features::kFast && name.rfind("map", 0) == 0) names_.push_back(name);
    }
  }

  /// The result lasts until the next call. The photo's rows must be packed.
  std::vector<partloop::Grid> run(const Photo& photo, const partloop::View& view) {
    pixels_.clear();
    for (int y = view.y; y < view.y + view.height; ++y) {
      const std::uint8_t* row = &photo.rgb[3 * (std::size_t(y) * photo.width + view.x)];
      pixels_.insert(pixels_.end(), row, row + 3 * view.width);
    }
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    const std::int64_t shape[] = {view.height, view.width, 3};
    std::int64_t patches = view.patches;
    const Ort::Value inputs[] = {Ort::Value::CreateTensor(memory, pixels_.data(), pixels_.size(), shape, 3),
                                 Ort::Value::CreateTensor(memory, &patches, 1, nullptr, 0)};
    const char* input_names[] = {"pixels", "patches"};
    std::vector<const char*> output_names;
    for (const std::string& name : names_) output_names.push_back(name.c_str());
    outputs_ = session_.Run(Ort::RunOptions(), input_names, inputs, 2, output_names.data(), names_.size());

    std::vector<partloop::Grid> maps;
    for (const Ort::Value& output : outputs_) {
      const auto sides = output.GetTensorTypeAndShapeInfo().GetShape();
      maps.push_back({output.GetTensorData<float>(), int(sides.at(0)), int(sides.at(1)), int(sides.at(2))});
    }
    return maps;
  }

 private:
  Ort::Session session_;
  std::vector<std::string> names_{"grid"};
  std::vector<std::uint8_t> pixels_;
  std::vector<Ort::Value> outputs_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: detect_deep MODEL BACKBONE.onnx PHOTO.ppm...");
  const partloop::Detector detector(partloop::load(argv[1]));

  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Backbone backbone(Ort::Session(environment, argv[2], options), detector.model().features);

  for (int index = 3; index < argc; ++index) {
    if (argc > 4) std::puts(argv[index]);
    const Photo photo = read_ppm(argv[index], /*alignment=*/1);
    const auto run = [&](const partloop::View& view) { return backbone.run(photo, view); };
    for (const partloop::Detection& found : detector.detect(photo.width, photo.height, run))
      print(found, detector.model());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
