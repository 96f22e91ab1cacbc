// Detects with a deep model: ONNX Runtime runs the exported backbone, and the library searches its features.
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <iostream>
#include <partloop/detector.hpp>

#include "photo_io.hpp"

namespace {

/// A (rows, cols, channels) tensor. The photo's rows must be packed.
Ort::Value run_backbone(Ort::Session& backbone, Photo& photo, std::int64_t patches) {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const std::int64_t shape[] = {photo.height, photo.width, 3};
  const Ort::Value inputs[] = {Ort::Value::CreateTensor(memory, photo.rgb.data(), photo.rgb.size(), shape, 3),
                               Ort::Value::CreateTensor(memory, &patches, 1, nullptr, 0)};
  const char* input_names[] = {"pixels", "patches"};
  const char* output_name = "grid";
  return std::move(backbone.Run(Ort::RunOptions(), input_names, inputs, 2, &output_name, 1).front());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: detect_deep MODEL BACKBONE.onnx PHOTO.ppm...");
  const partloop::Detector detector(partloop::load(argv[1]));

  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session backbone(environment, argv[2], options);

  for (int index = 3; index < argc; ++index) {
    if (argc > 4) std::puts(argv[index]);
    Photo photo = read_ppm(argv[index], /*alignment=*/1);
    std::vector<Ort::Value> tensors;  // These own what the grids point to.
    std::vector<partloop::Grid> grids;
    for (const int patches : detector.resolutions()) {
      const Ort::Value& tensor = tensors.emplace_back(run_backbone(backbone, photo, patches));
      const auto shape = tensor.GetTensorTypeAndShapeInfo().GetShape();
      grids.push_back({tensor.GetTensorData<float>(), int(shape.at(0)), int(shape.at(1)), int(shape.at(2)),
                       photo.width, photo.height});
    }
    for (const partloop::Detection& found : detector.detect(grids)) print(found, detector.model());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
