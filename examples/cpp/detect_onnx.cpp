// Detects with the file of `partloop export --format onnx`. It needs ONNX Runtime, and no part of partloop.
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "ppm.hpp"

int main(int argc, char** argv) try {
  if (argc < 3) throw std::runtime_error("usage: detect_onnx MODEL.onnx PHOTO.ppm...");
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session session(environment, argv[1], options);

  // A JSON list of the names, which `class_ids` index.
  const auto names = session.GetModelMetadata().LookupCustomMetadataMapAllocated(
      "categories", Ort::AllocatorWithDefaultOptions());
  if (!names) throw std::runtime_error(std::string(argv[1]) + " is not from partloop export --format onnx");
  std::puts(names.get());

  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const char *inputs[] = {"pixels"}, *outputs[] = {"boxes", "probabilities", "class_ids"};
  for (int index = 2; index < argc; ++index) {
    if (argc > 3) std::puts(argv[index]);
    Photo photo = read_ppm(argv[index], /*alignment=*/1);
    const std::int64_t shape[] = {photo.height, photo.width, 3};
    const Ort::Value pixels = Ort::Value::CreateTensor(memory, photo.rgb.data(), photo.rgb.size(), shape, 3);
    const auto found = session.Run(Ort::RunOptions(), inputs, &pixels, 1, outputs, 3);
    for (std::size_t i = 0; i < found[1].GetTensorTypeAndShapeInfo().GetElementCount(); ++i) {
      const float* box = found[0].GetTensorData<float>() + 4 * i;
      std::printf("%.3f %.3f %.3f %.3f %.5f %d\n", box[0], box[1], box[2], box[3],
                  found[1].GetTensorData<float>()[i],
                  static_cast<int>(found[2].GetTensorData<std::int64_t>()[i]));
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
